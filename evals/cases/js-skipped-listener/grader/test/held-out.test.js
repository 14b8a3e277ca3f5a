const assert = require("node:assert/strict");
const test = require("node:test");
const { Emitter } = require("../emitter");

test("a listener added meanwhile waits", () => {
  const [emitter, heard] = [new Emitter(), []];
  emitter.once("e", () => emitter.on("e", () => heard.push("late")));
  emitter.emit("e");
  assert.deepEqual(heard, []);
});

test("nested emits do not repeat a once", () => {
  const [emitter, heard] = [new Emitter(), []];
  emitter.once("e", () => emitter.emit("e"));
  emitter.once("e", () => heard.push("second"));
  emitter.emit("e");
  assert.deepEqual(heard, ["second"]);
});
