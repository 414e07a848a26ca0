import fs from 'node:fs';
import path from 'node:path';
import { PROJECT, inSandbox } from '../support/fanfold';
import { followPage, type Reading } from '../support/reader';
import { freePort } from '../support/services';

test(
  "the tutorial's commands print what it shows",
  inSandbox(async (sandbox) => {
    const port = String(await freePort());
    fs.symlinkSync(path.join(PROJECT, 'examples'), path.join(sandbox.folder, 'examples'));
    const reading: Reading = {
      adapt: (code) => code.replaceAll('8300', port),
      // The counts at the moment of the kill.
      steady: (text) => text.replace(/\d{4}-\S+Z +60 +\d+ +\d+/g, '<progress>'),
      programs: {
        // The reader waits until a part of the run is done, which on a busy machine takes longer.
        sleep: `until curl -s 127.0.0.1:${port} | grep -q '"stored":[1-5][0-9]'; do /bin/sleep 0.2; done`,
      },
    };
    await followPage(sandbox, 'docs/tutorial.md', reading, () =>
      expect(fs.existsSync(path.join(sandbox.folder, 'tutorial'))).toBe(false),
    );
  }),
  400_000,
);
