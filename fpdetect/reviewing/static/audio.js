// MP3 decoding and playback, with a record of which intervals have been played.

const SAMPLE_RATE = 16000;
const MAX_CACHED_BUFFERS = 8;
const audioBuffers = new Map();

/** Return a promise of an excerpt's AudioBuffer. */
function decodeExcerpt(excerptIndex) {
  if (!audioBuffers.has(excerptIndex)) {
    if (audioBuffers.size >= MAX_CACHED_BUFFERS) audioBuffers.delete(audioBuffers.keys().next().value);
    const encoded = document.getElementById(`audio-${excerptIndex}`).textContent;
    const bytes = Uint8Array.from(atob(encoded), (character) => character.charCodeAt(0));
    audioBuffers.set(excerptIndex, new OfflineAudioContext(1, 1, SAMPLE_RATE).decodeAudioData(bytes.buffer));
  }
  return audioBuffers.get(excerptIndex);
}

class Player {
  onStart = () => {};
  #context;
  #playback = null;
  #requestCount = 0;
  #playedIntervals = new Map();

  /** Play `start` to `end` of an excerpt, in place of whatever is playing. */
  async play(excerptIndex, { start, end }) {
    this.stop();
    const requestNumber = this.#requestCount;
    this.#context ??= new AudioContext();
    const buffer = await decodeExcerpt(excerptIndex);
    if (requestNumber !== this.#requestCount) return;
    const excerpt = page.excerpts[excerptIndex];
    start = clamp(start, excerpt.start, excerpt.end);
    end = clamp(end, start, excerpt.end);
    const source = new AudioBufferSourceNode(this.#context, { buffer });
    source.connect(this.#context.destination);
    source.onended = () => this.#playback?.source === source && this.stop();
    source.start(0, start - excerpt.start, end - start);
    this.#playback = { source, excerptIndex, start, end, contextTime: this.#context.currentTime };
    this.onStart();
  }

  /** Stop playback, and cancel any request that is still decoding. */
  stop() {
    this.#requestCount++;
    if (!this.#playback) return;
    const { source, excerptIndex } = this.#playback;
    this.#playedIntervals.set(excerptIndex, this.getPlayedIntervals(excerptIndex));
    this.#playback = null;
    source.stop();
  }

  /** The time in the recording that is being played, or null. */
  get currentTime() {
    if (!this.#playback) return null;
    const { start, end, contextTime } = this.#playback;
    return Math.min(end, roundTime(start + this.#context.currentTime - contextTime));
  }

  clearPlayedIntervals() {
    this.stop();
    this.#playedIntervals.clear();
  }

  getPlayedIntervals(excerptIndex) {
    const intervals = this.#playedIntervals.get(excerptIndex) ?? [];
    if (this.#playback?.excerptIndex !== excerptIndex) return intervals;
    return mergeIntervals([...intervals, { start: this.#playback.start, end: this.currentTime }]);
  }
}

const player = new Player();
