// Elements are built from nodes and text, never from HTML, so that names and captions stay text.

export const $ = (selector) => document.querySelector(selector);

export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else if (value !== undefined && value !== false) element.setAttribute(name, value);
  }
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

export const notice = (title, ...text) => h("div", { class: "notice" }, h("b", {}, title), ...text);

export const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

// An upload's file name starts with a hash.
export const nameOf = (hit) => (hit.path || hit.id).split(/[\\/]/).pop().replace(/^[0-9a-f]{12}_/, "");

export const captionOf = (hit) => [hit.fields.caption ?? []].flat().join(" · ");

export const altOf = (hit) => captionOf(hit) || hit.tags.join(", ") || nameOf(hit);
