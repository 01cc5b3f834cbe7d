// Numbers as the page words them.

export const percent = (share) => `${Math.round(100 * share)}%`;

export function count(number, noun) {
  return `${number ? number.toLocaleString("en") : "no"} ${noun}${number > 1 ? "s" : ""}`;
}

export function clock(seconds) {
  if (seconds < 60) return `${seconds.toFixed(1)} s`;
  const stamp = new Date(1000 * seconds).toISOString().slice(11, 19);
  return stamp.replace(/^00:0?|^0/, "");
}
