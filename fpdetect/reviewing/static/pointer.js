// Mouse and touch input on the spectrogram: selecting, dragging a boundary, and drawing an event.

const MIN_DRAG_PIXELS = 4;
let drag = null;

function getPointerTime(pointerEvent) {
  const { left, width } = getElement("track").getBoundingClientRect();
  const { start, end } = getExcerpt();
  return start + clamp((pointerEvent.clientX - left) / width, 0, 1) * (end - start);
}

function handlePointerDown(pointerEvent) {
  if (pointerEvent.button !== 0) return;
  const { target, clientX, pointerId } = pointerEvent;
  const eventId = target.closest(".event")?.dataset.id;
  document.activeElement.blur(); // Commits a label that is being typed, before the selection moves.
  const event = getEvent(eventId);
  drag = { clientX, event, boundary: target.dataset.boundary, time: getPointerTime(pointerEvent) };
  if (event) selection.eventId = event.id;
  getElement("track").setPointerCapture(pointerId);
}

function handlePointerMove(pointerEvent) {
  if (!drag || (!selection.preview && Math.abs(pointerEvent.clientX - drag.clientX) < MIN_DRAG_PIXELS)) return;
  const { event, boundary } = drag;
  const time = getPointerTime(pointerEvent);
  if (boundary) {
    selection.preview = { id: event.id, ...placeBoundary(event, boundary, event[boundary] + time - drag.time) };
  } else if (!event) {
    selection.preview = { start: Math.min(time, drag.time), end: Math.max(time, drag.time) };
  }
  renderOverlays();
}

function handlePointerUp() {
  if (!drag) return;
  const { preview } = selection;
  if (preview?.id) correctEvent(preview);
  else if (preview) addEvent(preview);
  else {
    moveCursor(drag.time);
    player.play(selection.excerptIndex, drag.event ?? { start: drag.time, end: getExcerpt().end });
  }
  endDrag();
}

function endDrag() {
  drag = null;
  selection.preview = null;
  renderPage();
}
