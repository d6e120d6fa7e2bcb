// The page's data, written by rendering.py, and interval helpers. Times are seconds in the recording.

const page = JSON.parse(document.getElementById("data").textContent);
const TOLERANCE_SECONDS = 0.03;

function roundTime(seconds) {
  return Math.round(seconds * 1000) / 1000;
}

function clamp(value, min, max) {
  return Math.max(min, Math.min(value, max));
}

function isOverlapping(left, right) {
  return left.start < right.end && right.start < left.end;
}

/** Return the union of `{start, end}` intervals, in time order. */
function mergeIntervals(intervals) {
  const merged = [];
  for (const { start, end } of intervals.toSorted((left, right) => left.start - right.start)) {
    const previous = merged.at(-1);
    if (previous && start <= previous.end) previous.end = Math.max(previous.end, end);
    else merged.push({ start, end });
  }
  return merged;
}
