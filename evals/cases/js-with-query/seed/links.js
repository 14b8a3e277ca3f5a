function join(...parts) {
  return parts.join("/").replace(/(?<!:)\/{2,}/g, "/");
}

module.exports = { join };
