// The plugin of docs/plugins.md, as it stands there.
const fs = require('node:fs');

const page = fs.readFileSync(require.resolve('../../docs/plugins.md'), 'utf8');
new Function('require', 'exports', /^```js\n([^]*?)^```/m.exec(page)[1])(
  () => require('../../dist'),
  exports,
);
