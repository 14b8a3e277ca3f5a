const sites = require("./sites.json");

function label(site, parcel) {
  if (!(site in sites)) throw new RangeError(`unknown site: ${site}`);
  return `${sites[site].code}-${parcel}`;
}

module.exports = { label };
