// Text from the guard reaches the page only through textContent and fillText, so a name can never be markup.

export const byId = (id) => document.getElementById(id);
export const words = (name) => name.replaceAll("_", " ");
export const percent = (share) => `${Math.round(100 * share)}%`;
const timeOfDay = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });
export const clock = (unixTime) => timeOfDay.format(1000 * unixTime);

// The page may share two cores with the guard, so it redraws only what has changed.
export function write(node, text, tone) {
  if (node.textContent !== text) node.textContent = text;
  if (node.className !== tone) node.className = tone;
}

export const say = (id, text, tone = "") => write(byId(id), text, tone);

export function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

export const tableRow = (tone, ...cells) => element("tr", tone, ...cells.map((cell) => element("td", "", cell)));

// A list with the newest row on top. It holds still while it is pointed at, scrolled, touched or has the keyboard.
export class Feed {
  #waiting = [];
  #isPointedAt = false;
  #touchedAt = -Infinity;

  constructor(id, makeRow, most) {
    Object.assign(this, { list: byId(id), back: byId(`${id}-back`), makeRow, most });
    this.list.onpointerenter = (event) => { this.#isPointedAt = event.pointerType === "mouse"; };
    this.list.onpointerleave = () => { this.#isPointedAt = false; };
    this.list.ontouchstart = () => { this.#touchedAt = performance.now(); };
    this.back.onclick = () => {
      this.list.scrollTop = 0;
      this.#touchedAt = -Infinity;
      this.#release();
    };
  }

  get #isHeld() {
    const hasKeyboard = this.list.matches(":focus-visible, :has(:focus-visible)");
    const isTouched = performance.now() - this.#touchedAt < 3000;
    return this.#isPointedAt || hasKeyboard || isTouched || this.list.scrollTop > 0 || byId("inspector").open;
  }

  add(items) {
    this.#waiting = this.#waiting.concat(items).slice(-this.most);
    if (!this.#isHeld || !this.list.children.length) this.#release();
    const isBehind = this.#waiting.length > 0 || this.list.scrollTop > 0;
    write(this.back, `Back to the newest${this.#waiting.length ? ` (${this.#waiting.length} more)` : ""}`, isBehind ? "back" : "back unneeded");
  }

  clear() {
    this.#waiting = [];
    this.list.replaceChildren();
  }

  #release() {
    this.list.prepend(...this.#waiting.splice(0).map(this.makeRow).reverse());
    while (this.list.children.length > this.most) this.list.lastChild.remove();
  }
}
