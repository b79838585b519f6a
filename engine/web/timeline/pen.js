// Drawing on a canvas in CSS pixels, sharp at any pixel ratio, in the theme's colours.

const graphemes = new Intl.Segmenter();

export class Pen {
  #style = getComputedStyle(document.documentElement);
  /** @type {Map<string, string>} */
  #colours = new Map();
  #family = this.#style.getPropertyValue("--font");
  #font = "";

  /** Clears the canvas, and sizes its pixels to its box. @param {HTMLCanvasElement} canvas */
  constructor(canvas) {
    this.width = canvas.clientWidth;
    this.height = canvas.clientHeight;
    const [width, height] = [this.width, this.height].map((size) => Math.round(size * devicePixelRatio));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    this.context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    this.context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    this.context.textBaseline = "middle";
    this.box("surface", 0, 0, this.width, this.height);
  }

  /** @param {string} name A variable of the theme, or a colour in hex. */
  colour(name) {
    if (name.startsWith("#")) return name;
    const known =
      this.#colours.get(name) ??
      (this.#style.getPropertyValue(`--${name}`) || this.#style.getPropertyValue("--unknown"));
    this.#colours.set(name, known);
    return known;
  }

  /** Near-black or white, whichever reads better on a colour. @param {string} name */
  inkOn(name) {
    const hex = this.colour(name);
    const [red, green, blue] = [1, 3, 5].map((at) => (parseInt(hex.slice(at, at + 2), 16) / 255) ** 2.2);
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue > 0.2 ? "#14181f" : "#ffffff";
  }

  /** @param {string} colour @param {number} x @param {number} y @param {number} width @param {number} height */
  box(colour, x, y, width, height, radius = 0) {
    this.context.fillStyle = this.colour(colour);
    if (!radius || width < 2 * radius) return this.context.fillRect(x, y, width, height);
    this.context.beginPath();
    this.context.roundRect(x, y, width, height, radius);
    this.context.fill();
  }

  /** @param {Path2D} path @param {{ fill?: string, stroke?: string, width?: number, dash?: number[] }} how */
  shape(path, { fill, stroke, width = 1, dash = [] }) {
    const { context } = this;
    if (stroke) {
      Object.assign(context, { strokeStyle: this.colour(stroke), lineWidth: width, lineJoin: "round" });
      context.setLineDash(dash);
      context.stroke(path);
    }
    if (fill) {
      context.fillStyle = this.colour(fill);
      context.fill(path);
    }
  }

  /** @param {string} text @param {string} font */
  measure(text, font) {
    if (font !== this.#font) this.context.font = `${(this.#font = font)} ${this.#family}`;
    return this.context.measureText(text).width;
  }

  /** Text without room loses its middle, and keeps more of its end, where names differ. @param {string} text @param {string} font @param {number} room */
  #fitted(text, font, room) {
    const whole = this.measure(text, font);
    if (whole <= room) return text;
    const letters = Array.from(graphemes.segment(text), ({ segment }) => segment);
    for (let count = Math.floor((letters.length * room) / whole); count > 0; count--) {
      const head = Math.floor(count / 3);
      const shown = `${letters.slice(0, head).join("")}…${letters.slice(head - count).join("")}`;
      if (this.measure(shown, font) <= room) return shown;
    }
    return "";
  }

  /** Returns the width. @param {string} text @param {string} colour @param {number} x @param {number} y */
  text(text, colour, x, y, font = "12px", room = Infinity) {
    const shown = this.#fitted(text, font, room);
    this.context.fillStyle = this.colour(colour);
    this.context.fillText(shown, x, y);
    return this.measure(shown, font);
  }

  /** @param {number} left @param {number} right @param {() => void} draw */
  between(left, right, draw) {
    this.context.save();
    this.context.beginPath();
    this.context.rect(left, 0, right - left, this.height);
    this.context.clip();
    draw();
    this.context.restore();
    this.#font = "";
  }

  /** @param {number} alpha @param {() => void} draw */
  faintly(alpha, draw) {
    this.context.globalAlpha = alpha;
    draw();
    this.context.globalAlpha = 1;
  }
}
