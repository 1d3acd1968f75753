"""Operations, plans, kernels, the model file and prediction, without scikit-learn."""
