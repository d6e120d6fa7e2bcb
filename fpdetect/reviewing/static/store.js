// A key-value store with undo and redo. Memory is authoritative and localStorage mirrors it, one
// item for each key, so that tabs do not overwrite each other and a full disk loses nothing.

const MAX_SAVED_HISTORY_LENGTH = 50;

class Store {
  #entries = new Map();
  #unsavedKeys = new Set();
  #undoStack = [];
  #redoStack = [];
  #prefix;

  /** `onExternalChange` is called after another tab has changed an entry. */
  constructor(name, onExternalChange) {
    this.#prefix = `fpdetect-review:${name}:`;
    this.isStorageAvailable = true;
    try {
      for (const storageKey of Object.keys(localStorage)) this.#loadEntry(storageKey);
      this.#undoStack = JSON.parse(sessionStorage.getItem(this.#prefix)) ?? [];
    } catch {
      this.isStorageAvailable = false;
    }
    window.addEventListener("storage", ({ key }) => {
      if (key && this.#loadEntry(key)) onExternalChange();
    });
  }

  get hasUnsavedChanges() {
    return this.#unsavedKeys.size > 0;
  }

  get canUndo() {
    return this.#undoStack.length > 0;
  }

  get canRedo() {
    return this.#redoStack.length > 0;
  }

  get(key) {
    return this.#entries.get(key);
  }

  getKeys() {
    return [...this.#entries.keys()];
  }

  /** Apply `[key, value]` updates as one undo step; null deletes. Undo returns `position`. */
  commit(updates, position) {
    const changes = updates.map(([key, after]) => ({ key, before: this.get(key) ?? null, after }));
    if (changes.every(({ before, after }) => JSON.stringify(before) === JSON.stringify(after))) return;
    this.#redoStack = [];
    this.#undoStack.push({ changes, position });
    this.#applyChanges(changes, "after");
  }

  /** Revert the latest step, and return its position. */
  undo() {
    return this.#moveStep(this.#undoStack, this.#redoStack, "before");
  }

  /** Repeat the latest reverted step, and return its position. */
  redo() {
    return this.#moveStep(this.#redoStack, this.#undoStack, "after");
  }

  #moveStep(source, target, side) {
    const step = source.pop();
    target.push(step);
    this.#applyChanges(step.changes, side);
    return step.position;
  }

  #applyChanges(changes, side) {
    for (const change of changes) {
      this.#setEntry(change.key, change[side]);
      this.#unsavedKeys.add(change.key);
    }
    try {
      for (const key of this.#unsavedKeys) {
        if (this.#entries.has(key)) localStorage.setItem(this.#prefix + key, JSON.stringify(this.get(key)));
        else localStorage.removeItem(this.#prefix + key);
        this.#unsavedKeys.delete(key);
      }
      const history = this.#undoStack.slice(-MAX_SAVED_HISTORY_LENGTH);
      sessionStorage.setItem(this.#prefix, JSON.stringify(history));
    } catch {
      // Storage is full or blocked. The keys stay in #unsavedKeys, and the next change retries.
    }
  }

  /** Copy a localStorage item into memory, and return whether it belongs to this store. */
  #loadEntry(storageKey) {
    if (!storageKey.startsWith(this.#prefix)) return false;
    this.#setEntry(storageKey.slice(this.#prefix.length), JSON.parse(localStorage.getItem(storageKey)));
    return true;
  }

  #setEntry(key, value) {
    if (value === null) this.#entries.delete(key);
    else this.#entries.set(key, value);
  }
}
