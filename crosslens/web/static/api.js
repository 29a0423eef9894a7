import { $ } from "./dom.js";
import { FILTERS, example, hasQuery, only } from "./state.js";

export async function call(path, query = [], options = {}) {
  const reply = await fetch(`api/${path}?${new URLSearchParams(query)}`, options).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("The server doesn't answer. Check that crosslens serve is running.");
  });
  if (reply.status === 401 && !$("#sign-in").open) $("#sign-in").showModal();
  const body = await reply.json().catch(() => null);
  options.signal?.throwIfAborted(); // a reply that was already here when its view was left
  if (!reply.ok) throw new Error(body?.error?.message ?? `The server answered ${reply.status}.`);
  return body;
}

export const sending = (file) =>
  file ? { method: "POST", body: file, headers: { "content-type": "application/octet-stream" } } : {};

// With the page's query and filters.
export function ask(path, more, signal) {
  const query = only(...FILTERS, ...(hasQuery() ? ["q", "like", "exclude"] : []));
  return call(path, [...query, ...Object.entries(more)], { ...sending(example()), signal });
}

export const picture = (hit, size) => `api/thumbnails/${encodeURIComponent(hit.id)}${size ? `?size=${size}` : ""}`;
