// Any error fails the attempt, and the job's `retry` does the rest. An upsert is safe to repeat.

/**
 * @typedef {object} Reading
 * @property {{ id: number }} sensor
 * @property {string} timestamp In UTC, such as "2026-03-02 09:00:00".
 * @property {{ latitude: string, longitude: string }} location
 * @property {{ value_type: string, value: string }[]} sensordatavalues
 */

const PROPERTIES = new Map([
  ["P1", "pm10"],
  ["P2", "pm25"],
  ["temperature", "temperature"],
]);

/** @param {Reading} reading */
function measurements(reading) {
  const observedAt = `${reading.timestamp.replace(" ", "T")}Z`;
  return reading.sensordatavalues.flatMap((measured) => {
    const name = PROPERTIES.get(measured.value_type);
    const value = Number.parseFloat(measured.value);
    return name && Number.isFinite(value) ? [[name, { type: "Property", value, observedAt }]] : [];
  });
}

/**
 * One entity for each sensor, with its newest values.
 * @param {Reading[]} readings
 */
function toEntities(readings) {
  const entities = new Map();
  for (const reading of readings.toSorted((a, b) => a.timestamp.localeCompare(b.timestamp))) {
    const values = measurements(reading);
    if (values.length === 0) continue;
    const id = `urn:ngsi-ld:AirQualityObserved:${reading.sensor.id}`;
    const coordinates = [reading.location.longitude, reading.location.latitude].map(Number);
    entities.set(id, {
      ...entities.get(id),
      id,
      type: "AirQualityObserved",
      location: { type: "GeoProperty", value: { type: "Point", coordinates } },
      ...Object.fromEntries(values),
    });
  }
  return [...entities.values()];
}

/** @param {object[]} entities */
async function upsert(entities) {
  const broker = env.BROKER_URL.replace(/\/$/, "");
  const answer = await fetch(`${broker}/ngsi-ld/v1/entityOperations/upsert?options=update`, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(entities),
  });
  // 207 means that some of the entities were refused.
  if (!answer.ok || answer.status === 207) {
    throw new Error(`the broker answered ${answer.status}: ${await answer.text()}`);
  }
}

const feed = await fetch(env.FEED_URL);
if (!feed.ok) throw new Error(`the feed answered ${feed.status}`);
const entities = toEntities(await feed.json());
if (entities.length > 0) await upsert(entities);
console.log(`sensors upserted: ${entities.length}`);
