class Emitter {
  #listeners = new Map();

  on(event, listener) {
    if (!this.#listeners.has(event)) this.#listeners.set(event, []);
    this.#listeners.get(event).push(listener);
  }

  off(event, listener) {
    const listeners = this.#listeners.get(event) ?? [];
    if (listeners.includes(listener)) listeners.splice(listeners.indexOf(listener), 1);
  }

  once(event, listener) {
    let called = false;
    const wrapper = (...values) => {
      if (called) return;
      called = true;
      this.off(event, wrapper);
      listener(...values);
    };
    this.on(event, wrapper);
  }

  emit(event, ...values) {
    for (const listener of [...(this.#listeners.get(event) ?? [])]) listener(...values);
  }
}

module.exports = { Emitter };
