// Drawing on a canvas in CSS pixels, sharp at any pixel ratio, in the theme's colours.

export class Pen {
  #style = getComputedStyle(document.documentElement);
  #colours = new Map();
  #family = this.#style.getPropertyValue("--font");
  #font = "";

  /** Clears the canvas, and sizes its pixels to its box. */
  constructor(canvas) {
    this.width = canvas.clientWidth;
    this.height = canvas.clientHeight;
    const [width, height] = [this.width, this.height].map((size) => Math.round(size * devicePixelRatio));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    this.context = canvas.getContext("2d");
    this.context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    this.context.textBaseline = "middle";
    this.box("surface", 0, 0, this.width, this.height);
  }

  colour(name) {
    if (!this.#colours.has(name)) this.#colours.set(name, this.#style.getPropertyValue(`--${name}`));
    return this.#colours.get(name);
  }

  box(colour, x, y, width, height, radius = 0) {
    this.context.fillStyle = this.colour(colour);
    if (!radius || width < 2 * radius) return this.context.fillRect(x, y, width, height);
    this.context.beginPath();
    this.context.roundRect(x, y, width, height, radius);
    this.context.fill();
  }

  shape(path, { fill, stroke, width = 1, dash = [] }) {
    const { context } = this;
    if (stroke) {
      Object.assign(context, { strokeStyle: this.colour(stroke), lineWidth: width });
      context.setLineDash(dash);
      context.stroke(path);
    }
    if (fill) {
      context.fillStyle = this.colour(fill);
      context.fill(path);
    }
  }

  measure(text, font) {
    if (font !== this.#font) this.context.font = `${(this.#font = font)} ${this.#family}`;
    return this.context.measureText(text).width;
  }

  /** Returns the width. Text without room loses its middle, since names often differ only at their ends. */
  text(text, colour, x, y, font = "12px", room = Infinity) {
    let [shown, width] = [text, this.measure(text, font)];
    for (let half = Math.floor((text.length * room) / width / 2); width > room; half--) {
      if (half < 1) return 0;
      shown = `${text.slice(0, half)}…${text.slice(-half)}`;
      width = this.measure(shown, font);
    }
    this.context.fillStyle = this.colour(colour);
    this.context.fillText(shown, x, y);
    return width;
  }

  clipped(x, y, width, height, draw) {
    this.context.save();
    this.context.beginPath();
    this.context.rect(x, y, width, height);
    this.context.clip();
    draw();
    this.context.restore();
    this.#font = "";
  }
}
