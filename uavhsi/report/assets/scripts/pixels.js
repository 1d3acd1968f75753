// A map's pixels, as web_map.py packs them, and their colours.

/** The colour at a value, as [red, green, blue]. */
function colourAt(palette, [low, high], value) {
  const place = Math.min(Math.max((value - low) / (high - low), 0), 1);
  return palette[Math.round(place * (palette.length - 1))];
}

class Pixels {
  static async of(map, study) {
    return new Pixels(map, study.states, await unpack(packed.maps[map.number]));
  }

  constructor(map, states, bytes) {
    const count = map.width * map.height;
    this.map = map;
    this.states = states;
    this.state = bytes.subarray(0, count);
    this.toPixel = new DOMMatrix(map.placement).inverse();
    // Three numbers follow for each pixel that has a value, each as a plane of low and high bytes.
    const valued = (bytes.length - count) / 6;
    [this.steps, this.above, this.shortfall] = [0, 1, 2].map((plane) => {
      const numbers = new Uint16Array(count);
      let at = count + 2 * plane * valued;
      for (let i = 0; i < count; i++) {
        if (states[this.state[i]].valued) numbers[i] = bytes[at] + 256 * bytes[valued + at++];
      }
      return numbers;
    });
  }

  value(i) {
    return this.map.offset + this.map.step * this.steps[i];
  }

  /** What lies at a place, or nothing outside the flight. */
  at(x, y) {
    const point = this.toPixel.transformPoint({ x, y });
    const column = Math.floor(point.x);
    const row = Math.floor(point.y);
    if (column < 0 || row < 0 || column >= this.map.width || row >= this.map.height) return null;
    const i = row * this.map.width + column;
    if (!this.state[i]) return null;
    const found = { state: this.states[this.state[i]] };
    if (found.state.valued) found.value = this.value(i);
    if (this.above[i]) {
      found.lower = found.value - this.map.step * (this.above[i] - this.shortfall[i]);
      found.upper = found.value + this.map.step * this.above[i];
    }
    return found;
  }

  /** A PNG, in which `colourOf` colours the pixels that have a value. The rest are opaque too. */
  picture(colourOf) {
    const { width, height } = this.map;
    const image = new ImageData(width, height);
    for (let i = 0; i < this.state.length; i++) {
      if (!this.state[i]) continue;
      const state = this.states[this.state[i]];
      const colour = state.valued ? colourOf(i, state) : state.colour;
      image.data[4 * i] = colour[0];
      image.data[4 * i + 1] = colour[1];
      image.data[4 * i + 2] = colour[2];
      image.data[4 * i + 3] = 255;
    }
    const canvas = make("canvas", { width, height });
    canvas.getContext("2d").putImageData(image, 0, 0);
    return canvas.toDataURL();
  }
}
