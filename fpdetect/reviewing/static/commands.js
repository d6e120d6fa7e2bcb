// The selection, and the commands that keys and buttons run on it.

const FRAME_SECONDS = 0.02;
const CURSOR_STEP_SECONDS = 0.06;
const ADDED_EVENT_SECONDS = 0.3;

/** `preview` is the interval that is being dragged, with its event's id if it has one. */
const selection = { excerptIndex: 0, eventId: null, cursor: 0, preview: null };

function getExcerpt() {
  return page.excerpts[selection.excerptIndex];
}

function getSelectedEvent() {
  return getEvent(selection.eventId);
}

// Navigation

/** Select an event and center the cursor on it. With no such event, select nothing. */
function selectEvent(id) {
  const event = getEvent(id);
  const { start, end } = event ?? getExcerpt();
  selection.eventId = event ? id : null;
  moveCursor((start + end) / 2);
}

function moveCursor(time) {
  const { editable } = getExcerpt();
  selection.cursor = clamp(roundTime(time), editable.start, editable.end);
}

function selectExcerpt(excerptIndex) {
  player.stop();
  selection.excerptIndex = clamp(excerptIndex, 0, page.excerpts.length - 1);
  selection.preview = null;
  const excerpt = getExcerpt();
  selectEvent(getUndecidedIds(excerpt)[0] ?? excerpt.targetIds[0]);
}

function playExcerpt(excerptIndex = selection.excerptIndex) {
  if (excerptIndex !== selection.excerptIndex) selectExcerpt(excerptIndex);
  player.play(selection.excerptIndex, getExcerpt());
}

function playSelectedEvent() {
  player.play(selection.excerptIndex, getSelectedEvent());
}

/** Return the first undecided excerpt after `excerptIndex`, wrapping around, or undefined. */
function findNextUndecided(excerptIndex) {
  const count = page.excerpts.length;
  return page.excerpts.map((_, offset) => (excerptIndex + 1 + offset) % count).find((index) => !isExcerptDecided(index));
}

function selectNextEvent() {
  const ids = getVisibleEvents(getExcerpt()).map((event) => event.id);
  selectEvent(ids[(ids.indexOf(selection.eventId) + 1) % ids.length]);
  playSelectedEvent();
}

/** Go to the excerpt's next undecided event or, if the excerpt is decided, to the next excerpt. */
function advanceSelection() {
  const [undecidedId] = getUndecidedIds(getExcerpt());
  if (undecidedId) selectEvent(undecidedId);
  else if (isExcerptDecided(selection.excerptIndex) && selection.excerptIndex + 1 < page.excerpts.length) {
    playExcerpt(selection.excerptIndex + 1);
  }
}

// Decisions

/** Commit `updates`, and mark `intervals` as checked: by default, what has been played. */
function commitUpdates(updates, intervals = player.getPlayedIntervals(selection.excerptIndex)) {
  const { excerptIndex, eventId } = selection;
  store.commit([...updates, buildCheckedUpdate(excerptIndex, intervals)], { excerptIndex, eventId });
}

function decideEvent(verdict, cause) {
  const event = getSelectedEvent();
  if (verdict === "reject" && isCreated(event)) return deleteEvent();
  commitUpdates([buildVerdictUpdate(event.id, verdict, cause)]);
  advanceSelection();
}

function getGoldErrorVerdict(event) {
  return event.kind === "false_alarm" ? "accept" : "reject";
}

/** Accept the excerpt as it is drawn: detections are events, and dashed candidates are not. */
function completeExcerpt() {
  const updates = getVisibleEvents(getExcerpt())
    .filter((event) => !event.verdict && event.kind !== "gold")
    .map((event) => buildVerdictUpdate(event.id, event.kind === "candidate" ? "reject" : "accept"));
  commitUpdates(updates, [getExcerpt()]);
  advanceSelection();
}

function restorePosition({ excerptIndex, eventId }) {
  selectExcerpt(excerptIndex);
  if (getEvent(eventId)) selectEvent(eventId);
}

function clearDecisions() {
  if (!confirm("Remove all of this page's decisions from this browser? Undo restores them.")) return;
  const { excerptIndex, eventId } = selection;
  store.commit(store.getKeys().map((key) => [key, null]), { excerptIndex, eventId });
  player.clearPlayedIntervals();
  selectExcerpt(0);
}

// Editing. Each edit plays its result.

function correctEvent(changes) {
  commitUpdates([buildCorrectionUpdate(selection.eventId, changes)]);
  playSelectedEvent();
}

/** Return `event`'s interval with its `boundary`, "start" or "end", as near to `time` as is valid. */
function placeBoundary(event, boundary, time) {
  const { editable } = getExcerpt();
  const { start, end } = event;
  if (boundary === "start") return { start: roundTime(clamp(time, editable.start, end - FRAME_SECONDS)), end };
  const latest = Math.max(editable.end, end); // A long event continues past its excerpt.
  return { start, end: roundTime(clamp(time, start + FRAME_SECONDS, latest)) };
}

function shiftBoundary(boundary, direction) {
  const event = getSelectedEvent();
  correctEvent(placeBoundary(event, boundary, event[boundary] + direction * FRAME_SECONDS));
}

function addEvent(interval) {
  const excerpt = getExcerpt();
  const start = roundTime(Math.max(interval.start, excerpt.editable.start));
  const end = roundTime(Math.min(interval.end, excerpt.editable.end));
  if (end - start < FRAME_SECONDS) return;
  const update = buildCreationUpdate(excerpt, "added", { start, end });
  commitUpdates([update]);
  selectEvent(update[0]);
  playSelectedEvent();
}

/** Split at the cursor if it is inside the event, and otherwise in the middle. */
function splitEvent() {
  const event = getSelectedEvent();
  const isInside = event.start < selection.cursor && selection.cursor < event.end;
  const requested = isInside ? selection.cursor : (event.start + event.end) / 2;
  const time = roundTime(clamp(requested, event.start + FRAME_SECONDS, event.end - FRAME_SECONDS));
  commitUpdates([
    buildCorrectionUpdate(event.id, { end: time }),
    buildCreationUpdate(getExcerpt(), "split", { ...event, start: time }),
  ]);
  selectEvent(event.id);
  playSelectedEvent();
}

/** Return the event after the selected one or, if there is none, the event before it. */
function findMergePartner() {
  const events = getVisibleEvents(getExcerpt()).filter((event) => !isRemoved(event));
  const index = events.findIndex((event) => event.id === selection.eventId);
  return index < 0 ? undefined : (events[index + 1] ?? events[index - 1]);
}

function mergeEvents() {
  const pair = [getSelectedEvent(), findMergePartner()];
  // An event of the manifest survives in preference to a created one, which leaves no record.
  const [kept, absorbed] = isCreated(pair[0]) ? pair.toReversed() : pair;
  const interval = { start: Math.min(kept.start, absorbed.start), end: Math.max(kept.end, absorbed.end) };
  commitUpdates([buildCorrectionUpdate(kept.id, interval), buildDeletionUpdate(absorbed, "merge")]);
  selectEvent(kept.id);
  playSelectedEvent();
}

function deleteEvent() {
  const event = getSelectedEvent();
  commitUpdates([buildDeletionUpdate(event, "reject")]);
  if (isCreated(event)) selectExcerpt(selection.excerptIndex);
}

function cycleType() {
  const types = [null, ...page.types];
  correctEvent({ type: types[(types.indexOf(getSelectedEvent().type) + 1) % types.length] });
}

// The command table. `isEnabled` is also called with the selected event, which may be undefined.

const isEditable = (event) => Boolean(event) && !isRemoved(event);
const hasVerdict = (event, verdict, cause) => event?.verdict === verdict && (!cause || event.cause === cause);
const defineCursorCommand = (key, direction) => ({
  keys: [key],
  repeats: true,
  run: () => moveCursor(selection.cursor + direction * CURSOR_STEP_SECONDS),
});
const defineBoundaryCommand = (key, boundary, direction) => ({
  keys: [key],
  repeats: true,
  isEnabled: isEditable,
  run: () => shiftBoundary(boundary, direction),
});
const defineVerdictCommand = (key, verdict, cause) => ({
  keys: [key],
  changesSelection: true,
  isEnabled: Boolean,
  isPressed: (event) => hasVerdict(event, verdict, cause),
  run: () => decideEvent(verdict, cause),
});

/** `repeats` allows key repeat. A command that `changesSelection` ignores a double click's second click. */
const commands = {
  playExcerpt: { keys: ["Space"], run: () => playExcerpt() },
  playEvent: { keys: ["E"], isEnabled: Boolean, run: playSelectedEvent },
  previousExcerpt: { keys: ["↑", "K"], repeats: true, run: () => playExcerpt(selection.excerptIndex - 1) },
  nextExcerpt: { keys: ["↓", "J"], repeats: true, run: () => playExcerpt(selection.excerptIndex + 1) },
  nextUndecided: { keys: ["N"], run: () => playExcerpt(findNextUndecided(selection.excerptIndex)) },
  selectNextEvent: { keys: ["C"], isEnabled: () => getVisibleEvents(getExcerpt()).length > 0, run: selectNextEvent },
  moveCursorEarlier: defineCursorCommand("←", -1),
  moveCursorLater: defineCursorCommand("→", 1),

  accept: defineVerdictCommand("A", "accept"),
  reject: defineVerdictCommand("R", "reject"),
  ...Object.fromEntries(
    page.causes.map((cause, index) => [`cause${index}`, defineVerdictCommand(`${index + 1}`, "reject", cause)]),
  ),
  goldError: {
    keys: [`${page.causes.length + 1}`],
    changesSelection: true,
    isEnabled: (event) => ["miss", "false_alarm"].includes(event?.kind),
    isPressed: (event) => event?.cause === page.goldError,
    run: () => decideEvent(getGoldErrorVerdict(getSelectedEvent()), page.goldError),
  },
  completeExcerpt: { keys: ["Enter"], changesSelection: true, run: completeExcerpt },

  addEvent: {
    keys: ["I"],
    changesSelection: true,
    run: () => addEvent({ start: selection.cursor - ADDED_EVENT_SECONDS / 2, end: selection.cursor + ADDED_EVENT_SECONDS / 2 }),
  },
  splitEvent: {
    keys: ["S"],
    changesSelection: true,
    isEnabled: (event) => isEditable(event) && roundTime(event.end - event.start) >= 2 * FRAME_SECONDS,
    run: splitEvent,
  },
  mergeEvents: { keys: ["M"], changesSelection: true, isEnabled: () => Boolean(findMergePartner()), run: mergeEvents },
  deleteEvent: { keys: ["X", "Delete", "Backspace"], changesSelection: true, isEnabled: isEditable, run: deleteEvent },
  resetEvent: {
    keys: ["0"],
    isEnabled: (event) => Boolean(event?.verdict) && !isCreated(event),
    run: () => commitUpdates([[selection.eventId, null]], []),
  },
  moveStartEarlier: defineBoundaryCommand("Q", "start", -1),
  moveStartLater: defineBoundaryCommand("W", "start", 1),
  moveEndEarlier: defineBoundaryCommand("O", "end", -1),
  moveEndLater: defineBoundaryCommand("P", "end", 1),
  cycleType: { keys: ["T"], isEnabled: isEditable, run: cycleType },
  focusLabel: { keys: ["L"], isEnabled: isEditable, run: () => focusLabelInput() },

  undo: { keys: ["U", "Control+Z"], isEnabled: () => store.canUndo, run: () => restorePosition(store.undo()) },
  redo: { keys: ["Y", "Control+Y", "Control+Shift+Z"], isEnabled: () => store.canRedo, run: () => restorePosition(store.redo()) },
  download: { keys: ["D"], run: downloadDecisions },
  clearDecisions: { keys: [], isEnabled: () => store.getKeys().length > 0, run: clearDecisions },
};

function isCommandEnabled(command) {
  return command.isEnabled?.(getSelectedEvent()) ?? true;
}
