// The side bar's counts, and the chips of what is chosen.
import { picture } from "./api.js";
import { $, h } from "./dom.js";
import { FILTERS, example, link, only, params, toggled } from "./state.js";

const FIRST = 7;

function section(title, rows) {
  const links = rows.slice(0, 60).map(([name, count, href, chosen]) =>
    h("a", { class: "facet", href, title: name, "aria-current": chosen && "true" }, h("span", {}, name), h("small", {}, count.toLocaleString("en"))));
  const rest = links.length > FIRST + 1 ? links.splice(FIRST) : [];
  return links.length ? [h("h2", {}, title), ...links, rest.length ? h("details", {}, h("summary", {}, "More"), rest) : ""] : [];
}

// The folders one level below what all of these have in common.
function subfolders(counts) {
  const paths = Object.entries(counts).map(([path, count]) => [path.split(/(?<=[\\/])/), count]);
  let depth = 0;
  while (paths.length && paths.every(([parts]) => parts[depth] && parts[depth] === paths[0][0][depth])) depth++;
  const sums = new Map();
  for (const [parts, count] of paths.filter(([parts]) => parts[depth])) {
    const folder = parts.slice(0, depth + 1).join("");
    sums.set(folder, (sums.get(folder) ?? 0) + count);
  }
  return [...sums].sort((a, b) => b[1] - a[1]);
}

const lastPart = (folder) => folder.split(/[\\/]/).findLast(Boolean) ?? folder;

export function showFacets(counts) {
  const now = params();
  const toggles = (name) => Object.entries(counts[`${name}s`]).map(([value, count]) => [value, count, toggled(name, value), now.has(name, value)]);
  const years = Object.entries(counts.years).sort().reverse().map(([year, count]) => {
    const chosen = now.get("since") === year && now.get("until") === year;
    return [year, count, link(chosen ? { since: [], until: [] } : { since: year, until: year }), chosen];
  });
  $("#facets").replaceChildren(
    ...section("Topics", toggles("topic")),
    ...section("Tags", toggles("tag")),
    ...section("Folders", subfolders(counts.folders).map(([folder, count]) => [lastPart(folder), count, link({ folder }), false])),
    ...section("Years", years),
  );
}

export function showChoices() {
  const chip = (href, text, image) => h("a", { class: "chip", href, "aria-label": `Remove ${text}` }, image, text, " ×");
  const start = { exclude: "without ", since: "from ", until: "to ", folder: "in ", near: "near ", radius: "within " };
  const chips = only("exclude", ...FILTERS).map(([name, value]) =>
    chip(toggled(name, value), (start[name] ?? "") + (name === "folder" ? lastPart(value) : value)));
  const now = params(), file = example();
  if (file || now.get("like")) {
    const image = h("img", { src: file ? URL.createObjectURL(file) : picture({ id: now.get("like") }), alt: "" });
    image.onload = () => URL.revokeObjectURL(image.src);
    image.onerror = () => image.remove();
    chips.unshift(chip(link({ like: [], example: [] }), "like this image", image));
  }
  $("#chips").replaceChildren(...chips);
  $("#q").value = now.get("q") ?? "";
  $("#exclude").value = now.getAll("exclude").join(", ");
  for (const name of ["since", "until"]) $(`#${name}`).value = /^\d{4}-\d\d-\d\d$/.test(now.get(name)) ? now.get(name) : "";
}
