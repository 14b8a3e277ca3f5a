// A customer is { orders, yearsActive }. Prices are in cents.
function total(lines, customer) {
  const full = lines.reduce((sum, line) => sum + line.price * line.count, 0);
  return customer.orders >= 12 ? Math.round(full * 0.93) : full;
}

module.exports = { total };
