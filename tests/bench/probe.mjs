// A pi extension that times other tools from inside pi.
import { median } from "./table.mjs";

export default function (pi) {
  function tool(name, work) {
    const execute = async (_id, input, _signal, _update, ctx) => ({
      content: [{ type: "text", text: `${await work(input, ctx)}` }],
      details: {},
    });
    pi.registerTool({ name, label: name, description: name, parameters: { type: "object", properties: {} }, execute });
  }
  tool("noop", () => 0);
  // Microseconds a call, `width` at a time, less what pi takes for a tool that does nothing.
  tool("repeat", async ({ name, input, rounds, width = 1, bytes = 8 }, ctx) => {
    const [times, given] = [{ [name]: [], noop: [] }, input ?? { text: "x".repeat(bytes) }];
    for (let round = 0; round < rounds; round++) {
      for (const target of [name, "noop"]) {
        const start = performance.now();
        const results = await Promise.all(Array.from({ length: width }, () => ctx.executeTool(target, given)));
        times[target].push(((performance.now() - start) * 1000) / width);
        if (results.some((result) => result.isError)) throw new Error(JSON.stringify(results[0]));
      }
    }
    return median(times[name]) - median(times.noop);
  });
  // The first call starts a watch. The second gives the longest time in milliseconds that pi's event loop stood still.
  let timer;
  let longest;
  tool("stall", ({ stop }) => {
    clearInterval(timer);
    if (stop) return longest;
    let last = performance.now();
    longest = 0;
    timer = setInterval(() => {
      longest = Math.max(longest, performance.now() - last);
      last = performance.now();
    }, 1);
  });
}
