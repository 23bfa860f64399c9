// E2B's SDK for JavaScript writes, watches, runs, types and pauses.
const { Sandbox } = require("e2b");

async function main() {
  const box = await Sandbox.create({ metadata: { from: "node" }, timeoutMs: 900000 });
  let notice;
  const noticed = new Promise((resolve) => (notice = resolve));
  const watcher = await box.files.watchDir(".", (event) => notice(event.name));
  await box.files.write("note", "written");
  const seen = [await noticed, await box.files.read("note")];
  await watcher.stop();
  const cat = await box.commands.run("cat", { background: true, stdin: true });
  await box.commands.sendStdin(cat.pid, "typed");
  await box.commands.closeStdin(cat.pid);
  seen.push((await cat.wait()).stdout);
  await box.pause();
  const [found] = await Sandbox.list({ query: { metadata: { from: "node" } } }).nextItems();
  const again = await Sandbox.connect(found.sandboxId);
  seen.push(found.state, (await again.commands.run("ls /sys/class/net")).stdout.trim());
  await again.kill();
  console.log(seen.join(" "));
}

main();
