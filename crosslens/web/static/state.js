// The state is the URL. An example image, which no URL can hold, travels with the history entry.

export { FILTERS } from "./filter-names.js"; // which the server writes

export const params = () => new URLSearchParams(location.search);

export const example = () => (params().has("example") && history.state?.example) || null;

export const hasQuery = () => Boolean(params().get("q")?.trim() || params().get("like") || example());

export const only = (...names) => [...params()].filter(([name, value]) => names.includes(name) && value);

// The URL with some names set to other values. Any change but that of the image closes the image.
export function link(changes, from = params()) {
  for (const [name, values] of Object.entries({ image: [], ...changes })) {
    from.delete(name);
    for (const value of [values].flat()) if (value) from.append(name, value);
  }
  return from.size ? `?${from}` : location.pathname;
}

export const fresh = (changes) => link(changes, new URLSearchParams());

export function toggled(name, value) {
  const values = params().getAll(name);
  return link({ [name]: values.includes(value) ? values.filter((each) => each !== value) : [...values, value] });
}

export function go(url, { file = example(), replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"]({ example: file }, "", url);
  dispatchEvent(new PopStateEvent("popstate"));
}
