// Events and excerpts with the listener's decisions applied, and the file that is downloaded.
//
// The store maps an event's id to its record in the decisions file, and "checked-N" to the checked
// intervals of excerpt N. An event that several excerpts show has one decision.

const CHECKED_PREFIX = "checked-";
const store = new Store(page.key, () => renderPage());

function getDecisions() {
  const ids = store.getKeys().filter((key) => !key.startsWith(CHECKED_PREFIX));
  return ids.map((id) => store.get(id));
}

/** Return an event with its verdict and corrections, or undefined if `id` is unknown. */
function getEvent(id) {
  const record = store.get(id) ?? page.events[id];
  return record && { ...record, ...record.corrected };
}

function isRemoved(event) {
  return event.verdict === "reject" || event.verdict === "merge";
}

/** Whether the listener created the event, so that deleting it leaves no record. */
function isCreated(event) {
  return !(event.id in page.events);
}

/** Return the events that `excerpt` shows, in time order. */
function getVisibleEvents(excerpt) {
  const decidedIds = getDecisions()
    .filter((record) => record.clip === excerpt.clip && isOverlapping(record.corrected ?? record, excerpt))
    .map((record) => record.id);
  const events = [...new Set([...excerpt.visibleIds, ...decidedIds])].map(getEvent);
  return events.sort((left, right) => left.start - right.start);
}

function getUndecidedIds(excerpt) {
  return excerpt.targetIds.filter((id) => !store.get(id));
}

function getCheckedIntervals(excerptIndex) {
  return store.get(CHECKED_PREFIX + excerptIndex) ?? [];
}

function isFullyChecked(excerptIndex) {
  const { editable } = page.excerpts[excerptIndex];
  return getCheckedIntervals(excerptIndex).some(
    ({ start, end }) => start <= editable.start + TOLERANCE_SECONDS && end >= editable.end - TOLERANCE_SECONDS,
  );
}

/** An excerpt of a random sample counts only if all of it was checked. */
function isExcerptDecided(excerptIndex) {
  const excerpt = page.excerpts[excerptIndex];
  return !getUndecidedIds(excerpt).length && (page.purpose !== "sample" || isFullyChecked(excerptIndex));
}

/** Return the store update that gives event `id` a verdict, and keeps its corrections. */
function buildVerdictUpdate(id, verdict, cause) {
  return [id, { ...(store.get(id) ?? page.events[id]), verdict, cause }];
}

/** Return the store update that changes attributes of event `id`, which also accepts it. */
function buildCorrectionUpdate(id, changes) {
  const { start, end, label, type } = { ...getEvent(id), ...changes };
  const [, record] = buildVerdictUpdate(id, "accept");
  return [id, { ...record, corrected: { start, end, label, type } }];
}

/** Return the store update that creates an event of `kind` "added" or "split". */
function buildCreationUpdate(excerpt, kind, { start, end, label = page.labels[0], type = null }) {
  const id = `${kind}-${crypto.getRandomValues(new BigUint64Array(1))[0].toString(16)}`;
  const { clip, recording, eventChannel: channel } = excerpt;
  return [id, { id, clip, recording, channel, start, end, label, type, kind, verdict: "accept" }];
}

function buildDeletionUpdate(event, verdict) {
  return isCreated(event) ? [event.id, null] : buildVerdictUpdate(event.id, verdict);
}

/** Return the store update that adds `intervals` to an excerpt's checked time. */
function buildCheckedUpdate(excerptIndex, intervals) {
  const { editable } = page.excerpts[excerptIndex];
  const clipped = intervals
    .map(({ start, end }) => ({ start: Math.max(start, editable.start), end: Math.min(end, editable.end) }))
    .filter(({ start, end }) => start < end);
  return [CHECKED_PREFIX + excerptIndex, mergeIntervals([...getCheckedIntervals(excerptIndex), ...clipped])];
}

function buildDecisionsFile() {
  const checked = page.excerpts.flatMap(({ clip, recording, editable, eventChannel }, excerptIndex) => {
    if (eventChannel) return []; // The other channels of this interval were not played.
    const intervals = isFullyChecked(excerptIndex) ? [editable] : getCheckedIntervals(excerptIndex);
    return intervals.map(({ start, end }) => ({ clip, recording, start, end }));
  });
  const undecided = Object.values(page.events)
    .filter((event) => !store.get(event.id) && event.kind !== "gold")
    .map(({ clip, recording, start, end }) => ({ clip, recording, start, end }));
  const { gold, purpose, sample } = page;
  return { format: page.format, version: page.version, gold, purpose, decisions: getDecisions(), checked, undecided, sample };
}

function downloadDecisions() {
  const link = document.createElement("a");
  const text = JSON.stringify(buildDecisionsFile(), null, 1);
  link.href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
  link.download = "decisions.json";
  link.click();
}
