// Draws the page from the URL, and turns what the user does into a new URL.
import { ask, call } from "./api.js";
import { showDetail } from "./detail.js";
import { $, notice, plural } from "./dom.js";
import { showChoices, showFacets } from "./filters.js";
import { show, showCollection, showError, showHits, showLoading } from "./results.js";
import { FILTERS, example, go, hasQuery, link, only, params } from "./state.js";
import { upload } from "./uploads.js";

let status = null, drawn = null, running = new AbortController();

async function draw() {
  if (drawn === link({})) return showDetail(); // only the open image has changed
  drawn = link({});
  running.abort();
  const { signal } = (running = new AbortController());
  if (!params().has("image")) showDetail();
  document.title = [params().get("q"), "crosslens"].filter(Boolean).join(" – ");
  $("#heading").textContent = hasQuery() ? "Searching…" : "";
  $("#show-filters").ariaExpanded = false;
  showChoices();
  showLoading();
  scrollTo(0, 0);
  try {
    status ??= await call("status", [], { signal });
    $("#pick-uploads").hidden = $("[data-drop=upload]").hidden = !status.may_write;
    const isHome = !hasQuery() && !only("all", ...FILTERS).length;
    if (!isHome) await showHits(status, signal);
    const counts = await ask("facets", hasQuery() ? { good: true } : {}, signal);
    showFacets(counts);
    $("#heading").textContent = heading(counts);
    if (isHome && counts.images) await showCollection(counts, signal);
    else if (isHome) show(notice("No images yet", `${status.may_write ? "Upload some, or index" : "Index"} a folder with: crosslens index ~/Pictures`));
    showDetail();
  } catch (error) {
    if (signal.aborted) return;
    $("#heading").textContent = "";
    showError(error, redraw);
  }
}

function heading({ images }) {
  if (!hasQuery()) return plural(images, "image");
  if (!images || $("#results .notice")) return images ? "Nearest images" : "";
  return images >= 1000 ? "Over 1,000 good matches" : `${images} good match${images === 1 ? "" : "es"}`;
}

function redraw() {
  drawn = null;
  draw();
}

const searchBy = (file) => file && go(link({ example: String(Date.now()), like: [], q: [] }), { file });
const add = (files) => upload([...files]).then(() => hasQuery() || redraw());

addEventListener("popstate", draw);
addEventListener("click", (event) => {
  const anchor = event.target.closest("a");
  const isOwn = anchor && anchor.origin === location.origin && anchor.pathname === location.pathname && !anchor.hash;
  if (!isOwn || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(anchor.href);
});
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input") || $("dialog[open]")) return;
  event.preventDefault();
  $("#q").select();
  $("#q").focus();
});

function onSubmit(selector, act) {
  $(selector).onsubmit = (event) => {
    event.preventDefault();
    act();
  };
}
onSubmit("#search", () => go(link({ q: $("#q").value.trim(), all: [], example: example() ? params().get("example") : [] })));
onSubmit("#exclude-form", () => go(link({ exclude: $("#exclude").value.split(",").map((word) => word.trim()) })));
onSubmit("#sign-in form", () =>
  call("session", [], { method: "POST", headers: { authorization: `Bearer ${$("#token").value.trim()}` } }).then(
    () => { $("#sign-in").close(); $("#token").value = ""; redraw(); },
    (error) => { $("#sign-in p").textContent = error.message; },
  ));
for (const name of ["since", "until"]) {
  // A year that is still being typed starts with 0.
  $(`#${name}`).onchange = ({ target }) => target.value.startsWith("0") || go(link({ [name]: target.value }));
}
$("#show-filters").onclick = ({ currentTarget }) => { currentTarget.ariaExpanded = currentTarget.ariaExpanded !== "true"; };
$("#pick-example").onclick = () => $("#example-file").click();
$("#pick-uploads").onclick = () => $("#upload-files").click();
$("#example-file").onchange = ({ target }) => { searchBy(target.files[0]); target.value = ""; };
$("#upload-files").onchange = ({ target }) => { add(target.files); target.value = ""; };

addEventListener("paste", (event) => searchBy(event.clipboardData.files[0]));
addEventListener("dragover", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  $("#drop").hidden = false;
});
$("#drop").ondragleave = ({ relatedTarget }) => { $("#drop").hidden = !relatedTarget; };
addEventListener("drop", (event) => {
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  $("#drop").hidden = true;
  if (event.target.dataset?.drop === "upload") add(event.dataTransfer.files);
  else searchBy(event.dataTransfer.files[0]);
});

draw();
