// A wide-band spectrogram, as Praat draws it: 0 to 5 kHz, pre-emphasized, with a 55 dB range.

const FFT_SIZE = 256;
const WINDOW_SAMPLES = 160;
const COLUMN_COUNT = 800;
const BIN_COUNT = (5000 * FFT_SIZE) / SAMPLE_RATE;
const DYNAMIC_RANGE_DB = 55;
const PREEMPHASIS = 0.95;

const HANN_WINDOW = Float32Array.from({ length: WINDOW_SAMPLES }, (_, index) => Math.sin((Math.PI * index) / WINDOW_SAMPLES) ** 2);
const COSINES = Float32Array.from({ length: FFT_SIZE / 2 }, (_, index) => Math.cos((2 * Math.PI * index) / FFT_SIZE));
const SINES = Float32Array.from({ length: FFT_SIZE / 2 }, (_, index) => -Math.sin((2 * Math.PI * index) / FFT_SIZE));
const BIT_REVERSED_INDICES = new Uint16Array(FFT_SIZE);
for (let index = 1; index < FFT_SIZE; index++) {
  BIT_REVERSED_INDICES[index] = (BIT_REVERSED_INDICES[index >> 1] >> 1) | (index & 1 ? FFT_SIZE / 2 : 0);
}

/** Radix-2 FFT in place, of input that is already in bit-reversed order. */
function computeFft(real, imaginary) {
  for (let half = 1; half < FFT_SIZE; half *= 2) {
    for (let offset = 0; offset < half; offset++) {
      const cosine = COSINES[(offset * FFT_SIZE) / (2 * half)];
      const sine = SINES[(offset * FFT_SIZE) / (2 * half)];
      for (let even = offset; even < FFT_SIZE; even += 2 * half) {
        const odd = even + half;
        const realProduct = real[odd] * cosine - imaginary[odd] * sine;
        const imaginaryProduct = real[odd] * sine + imaginary[odd] * cosine;
        real[odd] = real[even] - realProduct;
        imaginary[odd] = imaginary[even] - imaginaryProduct;
        real[even] += realProduct;
        imaginary[even] += imaginaryProduct;
      }
    }
  }
}

/** Return the level in dB of each pixel, row by row from the highest frequency. */
function computeLevels(samples, duration) {
  const levels = new Float32Array(COLUMN_COUNT * BIN_COUNT);
  const real = new Float32Array(FFT_SIZE);
  const imaginary = new Float32Array(FFT_SIZE);
  for (let column = 0; column < COLUMN_COUNT; column++) {
    const offset = Math.round(((column + 0.5) / COLUMN_COUNT) * duration * SAMPLE_RATE - WINDOW_SAMPLES / 2);
    real.fill(0);
    imaginary.fill(0);
    for (let index = 0; index < WINDOW_SAMPLES; index++) {
      const emphasized = (samples[offset + index] ?? 0) - PREEMPHASIS * (samples[offset + index - 1] ?? 0);
      real[BIT_REVERSED_INDICES[index]] = emphasized * HANN_WINDOW[index];
    }
    computeFft(real, imaginary);
    for (let bin = 0; bin < BIN_COUNT; bin++) {
      const power = real[bin] * real[bin] + imaginary[bin] * imaginary[bin];
      levels[(BIN_COUNT - 1 - bin) * COLUMN_COUNT + column] = 10 * Math.log10(power + 1e-9);
    }
  }
  return levels;
}

function drawSpectrogram(canvas, samples, duration) {
  const levels = computeLevels(samples, duration);
  const maxLevel = levels.reduce((left, right) => Math.max(left, right), -30);
  const image = new ImageData(COLUMN_COUNT, BIN_COUNT);
  levels.forEach((level, pixel) => {
    image.data[4 * pixel + 3] = 255 * (1 + (level - maxLevel) / DYNAMIC_RANGE_DB);
  });
  canvas.width = COLUMN_COUNT;
  canvas.height = BIN_COUNT;
  canvas.getContext("2d").putImageData(image, 0, 0);
}
