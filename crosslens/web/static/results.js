// The grid of hits, and the collection by topic.
import { ask, call, picture } from "./api.js";
import { $, altOf, h, nameOf, notice } from "./dom.js";
import { FILTERS, hasQuery, link, only } from "./state.js";

const PAGE = 60, WINDOW = 1000, GROUPS = 12;

export const shown = { hits: [], loadMore: async () => {} };

function tile(hit) {
  const image = h("img", { src: picture(hit, devicePixelRatio > 1.4 && innerWidth > 760 ? 720 : 400), alt: altOf(hit), loading: "lazy" });
  const element = h("a", { class: "tile", href: link({ image: hit.id }) }, image, h("span", { "aria-hidden": true }, hit.tags.slice(0, 4).join(" · ") || nameOf(hit)));
  element.style.setProperty("--shape", Math.min(Math.max(hit.width / hit.height || 1, 0.5), 2.5));
  // The stored thumbnail shows at once, and stays if the sharper one can't be had.
  element.style.backgroundImage = `url("${picture(hit)}")`;
  element.dataset.id = hit.id;
  return element;
}

export function showLoading() {
  Object.assign(shown, { hits: [], loadMore: async () => {} });
  $("#results").setAttribute("aria-busy", true);
  $("#results").replaceChildren(h("div", { class: "grid" }, Array.from({ length: 15 }, () => h("div", { class: "tile placeholder" }))));
  $("#more").replaceChildren();
  $("#discover").hidden = true;
}

export function showError(error, retry, place = $("#results")) {
  if (error.name === "AbortError") return;
  const box = notice("That didn't work", h("div", {}, error.message), h("button", { onclick: retry }, "Try again"));
  box.setAttribute("role", "alert");
  place.replaceChildren(box);
  $("#results").removeAttribute("aria-busy");
}

export function show(...parts) {
  $("#results").removeAttribute("aria-busy");
  $("#results").replaceChildren(...parts);
}

export async function showHits(status, signal) {
  const searching = hasQuery(), good = h("div", { class: "grid" }), weak = h("div", { class: "grid" });
  let offset = 0, loading = null, done = false;

  async function load() {
    const k = Math.min(PAGE, WINDOW - offset);
    const { hits, notes } = await ask(searching ? "search" : "images", { k, offset }, signal);
    if (!offset) show(...notes.map(divider), hits.length ? good : nothing());
    for (const hit of hits.filter((hit) => !shown.hits.some((other) => other.id === hit.id))) {
      if (!hit.good && !weak.isConnected) $("#results").append(good.children.length ? divider("Good matches end here") : noGoodMatch(), weak);
      (hit.good ? good : weak).append(tile(hit));
      shown.hits.push(hit);
    }
    offset += k;
    done = hits.length < k || offset >= WINDOW;
    $("#more").replaceChildren(hits.length === k && done ? divider("These are the first 1,000. A filter narrows them.") : "");
    const best = shown.hits.filter((hit) => hit.good).slice(0, 100);
    $("#discover").href = `api/discover?${new URLSearchParams(best.map((hit) => ["id", hit.id]))}`;
    $("#discover").hidden = !status.kibana || !best.length;
  }

  const observer = new IntersectionObserver(([entry]) => entry.isIntersecting && shown.loadMore(), { rootMargin: "800px" });
  signal.addEventListener("abort", () => observer.disconnect());
  await load();
  shown.loadMore = async () => {
    if (done || loading) return loading;
    loading = load().then(
      () => { observer.disconnect(); observer.observe($("#more")); },
      (error) => showError(error, shown.loadMore, $("#more")),
    ).finally(() => { loading = null; });
    return loading;
  };
  observer.observe($("#more"));
}

const divider = (text) => h("div", { class: "divider", role: "note" }, text);

const noGoodMatch = () => notice("Nothing matches well", "These are only the nearest. Try other words, or describe the whole scene.");

function nothing() {
  if (!only(...FILTERS).length) return notice("No images");
  return notice("No image passes these filters", h("a", { href: link(Object.fromEntries(FILTERS.map((name) => [name, []]))) }, "Clear the filters"));
}

export async function showCollection(counts, signal) {
  const kind = Object.keys(counts.topics).length ? "topic" : "tag";
  const groups = [["Newest", counts.images, { all: "1" }], ...Object.entries(counts[`${kind}s`]).slice(0, GROUPS).map(([name, count]) => [name, count, { [kind]: name }])];
  const found = await Promise.all(groups.map(([, , { all, ...filter }]) => call("images", { ...filter, k: 30 }, { signal })));
  const used = new Set();
  const rows = groups.map(([name, count, filter], place) => {
    // An image that a row above shows goes last, so that the rows differ.
    const hits = found[place].hits.toSorted((a, b) => used.has(a.id) - used.has(b.id)).slice(0, 12);
    hits.slice(0, 6).forEach((hit) => used.add(hit.id));
    shown.hits.push(...hits.filter((hit) => !shown.hits.some((other) => other.id === hit.id)));
    const all = h("a", { href: link(filter), "aria-label": `All of ${name}` }, `See all ${count.toLocaleString("en")}`);
    return h("section", { class: "group" }, h("div", { class: "bar" }, h("h2", {}, name), all), h("div", { class: "grid" }, hits.map(tile)));
  });
  show(...rows, kind === "tag" && counts.images >= 50 ? divider("Grouped by tag. For topics, run: crosslens topics --fit") : "");
}

// Arrow keys move between tiles.
$("#results").addEventListener("keydown", (event) => {
  const { key, target } = event;
  const tiles = [...document.querySelectorAll("a.tile")], here = target.getBoundingClientRect();
  if (!tiles.includes(target)) return;
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -1, ArrowDown: 1 }[key];
  if (!step) return;
  event.preventDefault();
  const ahead = step > 0 ? tiles.slice(tiles.indexOf(target) + 1) : tiles.slice(0, tiles.indexOf(target)).reverse();
  const middle = here.left + here.width / 2;
  const inLine = (box) => Math.abs(box.top - here.top) > 5 && box.left - 4 <= middle && middle <= box.right + 4;
  (/Left|Right/.test(key) ? ahead[0] : ahead.find((each) => inLine(each.getBoundingClientRect())))?.focus();
});
