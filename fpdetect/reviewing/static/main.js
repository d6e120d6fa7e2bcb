// Keyboard and button input, and start-up.

const DOUBLE_TAP_MILLISECONDS = 400;
const KEY_NAMES = { " ": "Space", ArrowUp: "↑", ArrowDown: "↓", ArrowLeft: "←", ArrowRight: "→" };
const commandsByKey = new Map(Object.values(commands).flatMap((command) => command.keys.map((key) => [key, command])));
let lastClickTime = -Infinity;

function runCommand(command) {
  if (drag || !isCommandEnabled(command)) return;
  command.run();
  renderPage();
}

function getKeyName({ key, code, ctrlKey, metaKey, shiftKey }) {
  // On a non-Latin layout, a key stands for the Latin letter or digit at its position.
  const latinKey = key.charCodeAt(0) > 127 ? code.replace(/^(Key|Digit)/, "") : key;
  const name = KEY_NAMES[key] ?? (latinKey.length === 1 ? latinKey.toUpperCase() : latinKey);
  return ctrlKey || metaKey ? `Control+${shiftKey ? "Shift+" : ""}${name}` : name;
}

function handleKeyDown(keyEvent) {
  const { target, altKey, repeat } = keyEvent;
  if (target.matches("input, select")) {
    if (keyEvent.key === "Escape") renderPage();
    if (keyEvent.key === "Enter" || keyEvent.key === "Escape") target.blur();
    return;
  }
  const name = getKeyName(keyEvent);
  const command = commandsByKey.get(name);
  const activatesButton = target.matches("button") && (name === "Space" || name === "Enter");
  if (!command || altKey || activatesButton) return;
  keyEvent.preventDefault();
  if (!repeat || command.repeats) runCommand(command);
}

function handleButtonClick({ currentTarget, detail, pointerType, timeStamp }) {
  const command = commands[currentTarget.dataset.command];
  const isDoubleTap = pointerType === "touch" && timeStamp - lastClickTime < DOUBLE_TAP_MILLISECONDS;
  lastClickTime = timeStamp;
  // `detail` is the click count, and 0 for a key. A button that kept focus would capture Space.
  if (detail > 0) currentTarget.blur();
  if (!(command.changesSelection && (detail > 1 || isDoubleTap))) runCommand(command);
}

function handleLabelBlur({ target }) {
  const label = target.value.trim();
  const event = getSelectedEvent();
  if (label && event && label !== event.label) correctEvent({ label, type: null });
  renderPage();
}

function handleTypeChange({ target }) {
  correctEvent({ type: target.value || null });
  target.blur();
  renderPage();
}

function handleRowClick({ target }) {
  if (target.matches("li")) runCommand({ run: () => playExcerpt(excerptRows.indexOf(target)) });
}

buildPage();
player.onStart = renderPlayhead;
document.addEventListener("keydown", handleKeyDown);
for (const button of commandButtons) button.addEventListener("click", handleButtonClick);
getElement("label").addEventListener("blur", handleLabelBlur);
getElement("type").addEventListener("change", handleTypeChange);
getElement("excerpts").addEventListener("click", handleRowClick);
getElement("track").addEventListener("pointerdown", handlePointerDown);
getElement("track").addEventListener("pointermove", handlePointerMove);
getElement("track").addEventListener("pointerup", handlePointerUp);
getElement("track").addEventListener("pointercancel", endDrag);
window.addEventListener("beforeunload", (unloadEvent) => store.hasUnsavedChanges && unloadEvent.preventDefault());
selectExcerpt(findNextUndecided(-1) ?? 0);
renderPage();
