// What a fib-flow program does with `async` and `resumeTask`.

const { setTimeout: sleep } = require("node:timers/promises");

const { Client } = require("tocsin");

const client = new Client();

async function main() {
  const payload = { to: "sales@example.org", text: "Hello" };
  const mail = await client.trigger("send-mail", { payload, delay: "1s", priority: 5 });
  const rows = await client.trigger("import-rows", { payload: ["a", "b", "c"] });
  const lines = [
    { product: "tea", count: 2 },
    { product: "cup", count: 1 },
  ];
  const order = await client.trigger("order", { payload: { lines } });

  while (["queued", "running", "retrying"].includes((await client.get(order.id)).state)) await sleep(100);
  await client.approve(order.id, { value: "post" });

  for (const { id } of [mail, rows, order]) {
    const { state } = await client.wait(id);
    console.log(id, state, JSON.stringify(await client.output(id)));
  }
}

main();
