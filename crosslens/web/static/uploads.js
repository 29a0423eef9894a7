import { call, picture, sending } from "./api.js";
import { $, altOf, h } from "./dom.js";
import { fresh } from "./state.js";

// One at a time, as the server takes them. Each row gets its tags when its reply comes.
export async function upload(files) {
  const rows = files.map((file) => h("li", {}, h("div", {}, h("b", {}, file.name), h("div", {}, "Waiting…"))));
  $("#uploads ul").prepend(...rows);
  $("#uploads").hidden = false;
  for (const [place, file] of files.entries()) {
    const state = rows[place].firstChild.lastChild;
    state.textContent = "Uploading and tagging…";
    try {
      const hit = await call("uploads", { name: file.name }, sending(file));
      rows[place].prepend(h("a", { href: fresh({ image: hit.id }) }, h("img", { src: picture(hit), alt: altOf(hit) })));
      state.className = "chips";
      state.replaceChildren(...(hit.tags.length ? hit.tags.map((tag) => h("a", { class: "chip", href: fresh({ tag }) }, tag)) : ["Added, with no sure tag."]));
    } catch (error) {
      state.className = "failed";
      state.textContent = error.message;
    }
  }
}

$("#close-uploads").onclick = () => {
  $("#uploads").hidden = true;
  $("#uploads ul").replaceChildren();
};
