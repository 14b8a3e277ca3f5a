// A customer is { orders, yearsActive }. Prices are in cents.
function total(lines, customer) {
  return lines.reduce((sum, line) => sum + line.price * line.count, 0);
}

module.exports = { total };
