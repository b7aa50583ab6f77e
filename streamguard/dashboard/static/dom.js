// Text from the guard reaches the page only as text nodes and through fillText, so a name can never be markup.

export const byId = (id) => document.getElementById(id);
export const words = (name) => name.replaceAll("_", " ");
export const percent = (share) => `${Math.round(100 * share)}%`;
const timeOfDay = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });
export const clock = (unixTime) => timeOfDay.format(1000 * unixTime);

// A command to copy stands between backticks.
export const prose = (text) => text.split(/`(streamguard [^`]*|calibrate[^`]*|verify|fit|tune)`/).map((part, place) => (place % 2 ? element("code", "", part) : part));
const written = new WeakMap();

// The page may share two cores with the guard, so it redraws only what has changed.
export function write(node, text, tone) {
  if (written.get(node) !== text) node.replaceChildren(...prose(text));
  written.set(node, text);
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

const ROWS_AT_ONCE = 200;

// A list with the newest row on top. It holds still while it is pointed at, scrolled, touched or has the keyboard.
// Older rows are made only as they are scrolled to, so that a long run does not slow the page.
export class Feed {
  #waiting = [];
  #released = [];
  #shows = () => true;
  #isPointedAt = false;
  #touchedAt = -Infinity;

  constructor(id, makeRow, most) {
    Object.assign(this, { list: byId(id), back: byId(`${id}-back`), makeRow, most });
    this.list.onpointerenter = (event) => { this.#isPointedAt = event.pointerType === "mouse"; };
    this.list.onpointerleave = () => { this.#isPointedAt = false; };
    this.list.ontouchstart = () => { this.#touchedAt = performance.now(); };
    this.list.onscroll = () => this.#showOlder();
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
    this.#released = [];
    this.list.replaceChildren();
  }

  showOnly(shows) {
    this.#shows = shows;
    this.list.replaceChildren();
    this.#showOlder();
  }

  #release() {
    const fresh = this.#waiting.splice(0);
    if (fresh.length === 0) return;
    this.#released = this.#released.concat(fresh).slice(-this.most);
    this.list.prepend(...fresh.filter(this.#shows).slice(-ROWS_AT_ONCE).map(this.makeRow).reverse());
    while (this.list.children.length > ROWS_AT_ONCE) this.list.lastChild.remove();
  }

  #showOlder() {
    const { scrollTop, scrollHeight, clientHeight, children } = this.list;
    if (scrollHeight - scrollTop > 3 * clientHeight) return;
    const older = this.#released.filter(this.#shows).slice(0, -children.length || undefined).slice(-ROWS_AT_ONCE);
    this.list.append(...older.map(this.makeRow).reverse());
  }
}
