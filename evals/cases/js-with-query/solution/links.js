function join(...parts) {
  return parts.join("/").replace(/(?<!:)\/{2,}/g, "/");
}

function withQuery(link, params) {
  const [, path, search = "", fragment = ""] = link.match(/^([^?#]*)(\?[^#]*)?(#.*)?$/s);
  const query = new URLSearchParams(search);
  for (const [name, value] of Object.entries(params)) {
    query.delete(name);
    for (const item of [value ?? []].flat()) query.append(name, item);
  }
  const text = query.toString();
  return path + (text && `?${text}`) + fragment;
}

module.exports = { join, withQuery };
