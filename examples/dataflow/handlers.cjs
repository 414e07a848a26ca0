const CENTS = new Map([
  ['tea', 450],
  ['mug', 1200],
]);

async function price_line(ctx, input) {
  const { sku, quantity } = ctx.evaluate(input.line);
  if (!CENTS.has(sku)) throw Object.assign(new Error(`no price for ${sku}`), { code: 'UNKNOWN_SKU' });
  ctx.set(input.output, CENTS.get(sku) * quantity);
}

module.exports = { handlers: { price_line } };
