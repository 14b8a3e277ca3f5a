// A Probot app that only acknowledges. Its keys are in the environment, and NODE_PATH leads to the peers.
const { createServer } = require("node:http");

async function main() {
  const { createNodeMiddleware, createProbot } = await import(require.resolve("probot"));
  const app = (probot) => probot.on("pull_request", () => {});
  const middleware = await createNodeMiddleware(app, { probot: createProbot(), webhooksPath: "/webhook" });
  const server = createServer(middleware);
  server.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}`));
}

main();
