// A Probot app that only acknowledges. Its keys are in the environment, and NODE_PATH leads to the peers.
const { createServer } = require("node:http");

const app = (probot) => probot.on("pull_request", () => {});
const ways = {
  // What `probot run` starts.
  async server({ Probot, Server, createProbot }) {
    const { APP_ID: appId, PRIVATE_KEY: privateKey, WEBHOOK_SECRET: secret, GHE_HOST: github } = process.env;
    const { log } = await createProbot().ready();
    const server = new Server({
      Probot: Probot.defaults({ appId, privateKey, secret, baseUrl: `http://${github}` }),
      ...{ log, host: "127.0.0.1", port: "0", webhookPath: "/webhook" },
    });
    await server.load(app);
    return server.start();
  },
  // The least that Probot can do.
  async middleware({ createNodeMiddleware, createProbot }) {
    const server = createServer(await createNodeMiddleware(app, { probot: createProbot(), webhooksPath: "/webhook" }));
    return new Promise((resolve) => server.listen(0, "127.0.0.1", () => resolve(server)));
  },
};

import(require.resolve("probot"))
  .then(ways[process.argv[2]])
  .then((server) => console.log(`http://127.0.0.1:${server.address().port}`));
