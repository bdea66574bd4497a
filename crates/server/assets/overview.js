// Searches while one types. `/` goes to the search field.

import { refresh } from "./tocsin.js";

const TYPING_MS = 150;

const field = document.querySelector("input[name=q]");
if (field instanceof HTMLInputElement) {
  let timer = 0;
  field.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(() => {
      const address = new URL(location.href);
      address.searchParams.set("q", field.value);
      address.searchParams.delete("page");
      history.replaceState(null, "", address);
      void refresh();
    }, TYPING_MS);
  });
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === field || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    field.focus();
  });
}
