// Small helpers for the document.

export const byId = (id) => document.getElementById(id);

// Children that are strings become text, so a file's name is never markup.
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function download(blob, name) {
  const href = URL.createObjectURL(blob);
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export const nextEvent = (target, kind) =>
  new Promise((resolve) => target.addEventListener(kind, resolve, { once: true }));
