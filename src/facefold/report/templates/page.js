// The page works without this. MLflow shows it in a sandbox, where a browser follows no link
// and saves no file: so links within the page are followed by hand, and downloads are hidden.
if (self !== top && self.origin === "null") {
  document.documentElement.classList.add("sandboxed");
}
addEventListener("click", (event) => {
  const link = event.target.closest('a[href^="#"]');
  if (!link) return;
  const target = document.getElementById(link.getAttribute("href").slice(1));
  target.closest("details")?.setAttribute("open", "");
  if (self !== top) {
    event.preventDefault();
    target.scrollIntoView();
  }
});
