const assert = require("node:assert/strict");
const test = require("node:test");
const { Emitter } = require("../emitter");

test("the next listener is called", () => {
  const [emitter, heard] = [new Emitter(), []];
  emitter.once("save", () => heard.push("first"));
  emitter.on("save", () => heard.push("second"));
  emitter.emit("save");
  assert.deepEqual(heard, ["first", "second"]);
});
