/** Seconds on a clock that is never set, and is the same in every thread. */
export function now(): number {
  const [seconds, nanoseconds] = process.hrtime();
  return seconds + nanoseconds / 1e9;
}

/** A timer for any longer than this many milliseconds would fire at once. */
const LONGEST_TIMER = 2 ** 31 - 1;

/** Calls `action` once `now()` has reached `time`, and returns a function that calls that off. */
export function at(time: number, action: () => void): () => void {
  let timer: NodeJS.Timeout | undefined;
  const arm = (): void => {
    const left = Math.ceil((time - now()) * 1000);
    timer = setTimeout(() => (now() < time ? arm() : action()), Math.max(1, Math.min(left, LONGEST_TIMER)));
  };
  if (time !== Infinity) arm();
  return () => clearTimeout(timer);
}

/** The milliseconds to wait after some failures in a row: with jitter, and at most `longest` seconds. */
export function backoff(failures: number, longest = 2): number {
  return Math.min(0.025 * 2 ** failures, longest) * (500 + 500 * Math.random());
}
