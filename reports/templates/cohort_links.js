// A report is written before its cohort is known, so it asks the index for its neighbours.
// The fragment carries the index's sorting and filters there and back.
for (const link of document.querySelectorAll("nav a")) {
  const query = new URLSearchParams(location.hash.slice(1));
  query.set("from", decodeURIComponent(location.pathname.split("/").at(-2)));
  query.set("step", link.dataset.step);
  link.hash = query;
}
