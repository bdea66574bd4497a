// The processes that handlers have started, which must not outlive a worker that ends itself.

import { readdirSync, readFileSync, readlinkSync } from "node:fs";

/** Only Linux lists them, and only a `/proc` of this namespace has the right numbers. */
export function children(pid: number): number[] {
  if (ifPossible(() => readlinkSync("/proc/self")) !== String(process.pid)) return [];
  return (ifPossible(() => readdirSync(`/proc/${pid}/task`)) ?? []).flatMap((thread) => {
    const listed = ifPossible(() => readFileSync(`/proc/${pid}/task/${thread}/children`, "utf8"));
    return listed?.match(/\d+/g)?.map(Number) ?? [];
  });
}

/** Stops them all first, so that none starts another or loses its parent meanwhile. */
export function killDescendants(spared: readonly number[]): void {
  const found = new Set<number>();
  for (;;) {
    const fresh = [process.pid, ...found].flatMap(children).filter((it) => !found.has(it) && !spared.includes(it));
    if (fresh.length === 0) break;
    for (const pid of fresh) {
      ifPossible(() => process.kill(pid, "SIGSTOP"));
      found.add(pid);
    }
  }
  for (const pid of found) ifPossible(() => process.kill(pid, "SIGKILL"));
}

/** A process can end at any moment, or belong to another user. */
function ifPossible<T>(act: () => T): T | undefined {
  try {
    return act();
  } catch {
    return undefined;
  }
}
