import fs from 'node:fs';
import path from 'node:path';
import { PAGES, readPage } from '../support/docs';

const proseOf = (page: string) => readPage(page).replace(/^```[^]*?^```$/gm, '');

const linksIn = (page: string) =>
  [
    ...proseOf(page)
      .replace(/`[^`\n]*`/g, '')
      .matchAll(/\]\((?!\w+:)([^)\s]+)\)/g),
  ].map(([, link]) => link);

/** As GitHub makes them of the headings. */
const anchorsIn = (page: string) =>
  [...proseOf(page).matchAll(/^#+ (.*)$/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\p{N}_ -]/gu, '')
      .replaceAll(' ', '-'),
  );

function resolve(page: string, link: string) {
  const [file, anchor] = link.split('#');
  return { target: file ? path.join(path.dirname(page), file) : page, anchor };
}

test.each(PAGES)('each link in %s leads to a file, and to a heading if it names one', (page) => {
  const dead = linksIn(page).filter((link) => {
    const { target, anchor } = resolve(page, link);
    if (!fs.existsSync(path.join(__dirname, '../..', target))) return true;
    return anchor !== undefined && !anchorsIn(target).includes(anchor);
  });
  expect(dead).toEqual([]);
});
