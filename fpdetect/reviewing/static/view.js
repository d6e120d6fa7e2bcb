// Rendering. Text from manifests is set only through `textContent` and `value`.

const KIND_DESCRIPTIONS = {
  false_alarm: "detected, not in the gold",
  miss: "in the gold, not detected",
  gold: "in the gold",
  candidate: "a candidate, not detected",
  added: "added",
  split: "split off",
};
const VERDICT_MARKS = { accept: "✓", reject: "✗", merge: "merged", undecided: "?" };
const GOLD_SPAN_TEXTS = {
  accept: "Accept: keep in the gold",
  reject: "Reject: delete from the gold",
  causes: "Reject and delete from the gold, because it is",
  goldError: "Gold error: delete",
};
const DEFAULT_TEXTS = { accept: "Accept", reject: "Reject", causes: "Reject, because it is", goldError: "Gold error" };
const TEXTS_BY_KIND = {
  miss: GOLD_SPAN_TEXTS,
  gold: GOLD_SPAN_TEXTS,
  false_alarm: { ...DEFAULT_TEXTS, accept: "Accept: add to the gold", goldError: "Gold error: add" },
};

const commandButtons = [];
const excerptRows = [];
let renderedExcerptIndex = null;
let playheadFrameId = 0;

function getElement(id) {
  return document.getElementById(id);
}

function createElement(tag, className, textContent = "") {
  return Object.assign(document.createElement(tag), { className, textContent });
}

function formatInterval({ start, end }) {
  return `${start.toFixed(2)}–${end.toFixed(2)} s`;
}

function formatOffset(time) {
  const { start, end } = getExcerpt();
  return `${(100 * (time - start)) / (end - start)}%`;
}

function createIntervalElement(className, { start, end }) {
  const element = createElement("div", className);
  element.style.left = formatOffset(start);
  element.style.width = formatOffset(getExcerpt().start + end - start);
  return element;
}

/** Build the elements that never change. */
function buildPage() {
  getElement("question").textContent =
    page.purpose === "sample" ? "Mark every filled pause in the excerpt" : "Is this a filled pause?";
  getElement("gold-error").hidden = !page.gold;
  page.causes.forEach((cause, index) => {
    const button = createElement("button", "reject", cause);
    button.dataset.command = `cause${index}`;
    getElement("causes").append(button);
  });
  for (const button of document.querySelectorAll("[data-command]")) {
    const [key] = commands[button.dataset.command].keys;
    if (key) button.append(createElement("kbd", "", key));
    commandButtons.push(button);
  }
  getElement("type").append(new Option("none", ""), ...page.types.map((type) => new Option(type, type)));
  getElement("labels").append(...page.labels.map((label) => new Option(label, label)));
  page.excerpts.forEach((excerpt, index) => {
    const time = (page.purpose === "sample" ? excerpt : page.events[excerpt.targetIds[0]]).start;
    excerptRows.push(createElement("li", "", `${index + 1}. ${time.toFixed(1)} s, ${excerpt.recording}`));
  });
  getElement("excerpts").append(...excerptRows);
}

function renderPage() {
  const event = getSelectedEvent();
  if (renderedExcerptIndex !== selection.excerptIndex) renderExcerpt();
  renderHeading(event);
  renderWords(event);
  renderOverlays();
  renderControls(event);
  renderProgress();
}

async function renderExcerpt() {
  const { excerptIndex } = selection;
  const { start, end } = getExcerpt();
  excerptRows[renderedExcerptIndex]?.removeAttribute("aria-current");
  renderedExcerptIndex = excerptIndex;
  excerptRows[excerptIndex].setAttribute("aria-current", "true");
  excerptRows[excerptIndex].scrollIntoView({ block: "nearest" });
  getElement("axis-start").textContent = `${start.toFixed(2)} s`;
  getElement("axis-end").textContent = `${end.toFixed(2)} s`;
  const canvas = getElement("spectrogram");
  canvas.width = 1;
  const buffer = await decodeExcerpt(excerptIndex);
  if (excerptIndex === renderedExcerptIndex) drawSpectrogram(canvas, buffer.getChannelData(0), end - start);
}

function renderHeading(event) {
  const excerpt = getExcerpt();
  const description = event ? [event.label, KIND_DESCRIPTIONS[event.kind]].filter(Boolean).join(": ") : "no event selected";
  const channel = excerpt.channel ? `, channel ${excerpt.channel}` : "";
  getElement("title").textContent = `${selection.excerptIndex + 1}. ${description}`;
  getElement("location").textContent = `${formatInterval(event ?? excerpt)} in ${excerpt.recording}${channel}`;
  getElement("score").textContent = typeof event?.score === "number" ? `score ${event.score.toFixed(2)}` : "";
}

function renderWords(event) {
  const { words } = getExcerpt();
  const nodes = words.map(([, , text]) => ` ${text} `);
  if (event && words.length) {
    const precedingWords = words.filter(([start, end]) => start + end <= event.start + event.end);
    nodes.splice(precedingWords.length, 0, createElement("mark", "", "…"));
  }
  getElement("words").replaceChildren(...nodes);
}

function createEventElement(event) {
  const verdict = event.verdict ?? "undecided";
  const element = createIntervalElement(`event ${event.kind} ${verdict}`, event);
  element.dataset.id = event.id;
  element.classList.toggle("selected", event.id === selection.eventId);
  const mark = event.kind === "gold" && !event.verdict ? "gold" : VERDICT_MARKS[verdict];
  const label = event.label === page.labels[0] ? null : event.label;
  element.append(createElement("span", "tag", [mark, label, event.type].filter(Boolean).join(" ")));
  for (const boundary of isRemoved(event) ? [] : ["start", "end"]) {
    element.appendChild(createElement("div", "handle")).dataset.boundary = boundary;
  }
  return element;
}

function renderOverlays() {
  const excerpt = getExcerpt();
  const { preview } = selection;
  const events = getVisibleEvents(excerpt).map((event) => (event.id === preview?.id ? { ...event, ...preview } : event));
  getElement("overlays").replaceChildren(
    createIntervalElement("outside", { start: excerpt.start, end: excerpt.editable.start }),
    createIntervalElement("outside", { start: excerpt.editable.end, end: excerpt.end }),
    ...events.map(createEventElement),
    ...(preview && !preview.id ? [createIntervalElement("event accept", preview)] : []),
  );
  const checked = [...getCheckedIntervals(selection.excerptIndex), ...events.filter((event) => event.verdict)];
  getElement("checked").replaceChildren(...checked.map((interval) => createIntervalElement("", interval)));
  getElement("cursor").style.left = formatOffset(selection.cursor);
}

function renderControls(event) {
  for (const button of commandButtons) {
    const command = commands[button.dataset.command];
    button.disabled = !isCommandEnabled(command);
    if (command.isPressed) button.setAttribute("aria-pressed", command.isPressed(event));
  }
  const texts = TEXTS_BY_KIND[event?.kind] ?? DEFAULT_TEXTS;
  getElement("accept-text").textContent = texts.accept;
  getElement("reject-text").textContent = texts.reject;
  getElement("gold-error-text").textContent = texts.goldError;
  getElement("causes-legend").textContent = texts.causes;
  for (const attribute of ["type", "label"]) {
    getElement(attribute).value = event?.[attribute] ?? "";
    getElement(attribute).disabled = !isEditable(event);
  }
  const needsConfirmation = !getUndecidedIds(getExcerpt()).length && !isExcerptDecided(selection.excerptIndex);
  getElement("hint").textContent = needsConfirmation ? "Add any filled pause that is missing, then choose “All marked correctly”." : "";
}

function renderProgress() {
  let decidedCount = 0;
  page.excerpts.forEach(({ targetIds }, index) => {
    let status = "";
    if (isExcerptDecided(index)) {
      decidedCount++;
      status = targetIds.length && targetIds.every((id) => store.get(id).verdict === "reject") ? "reject" : "accept";
    }
    if (excerptRows[index].className !== status) excerptRows[index].className = status;
  });
  getElement("progress").textContent = `${decidedCount} of ${page.excerpts.length} decided`;
  getElement("warning").hidden = store.isStorageAvailable && !store.hasUnsavedChanges;
}

function renderPlayhead() {
  cancelAnimationFrame(playheadFrameId);
  const time = player.currentTime;
  getElement("playhead").hidden = time === null;
  if (time === null) return;
  getElement("playhead").style.left = formatOffset(time);
  playheadFrameId = requestAnimationFrame(renderPlayhead);
}

function focusLabelInput() {
  getElement("label").focus();
  getElement("label").select();
}
