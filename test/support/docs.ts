import fs from 'node:fs';
import path from 'node:path';

const PROJECT = path.resolve(__dirname, '../..');

const pagesIn = (folder: string) =>
  fs
    .readdirSync(path.join(PROJECT, folder), { recursive: true, encoding: 'utf8' })
    .filter((name) => name.endsWith('.md'))
    .map((name) => `${folder}/${name}`);

/** Every page of the manual, by its path in the project. */
export const PAGES = ['README.md', ...pagesIn('docs'), ...pagesIn('examples')];

export const readPage = (page: string) => fs.readFileSync(path.join(PROJECT, page), 'utf8');

/** A page's fenced blocks, each with the prose that stands before it. */
export function blocksOf(page: string) {
  return [...readPage(page).matchAll(/([^]*?)^```(\w*)\n([^]*?)^```$/gm)].map(
    ([, prose, language, code]) => ({
      prose,
      language,
      code,
    }),
  );
}

export const codeOf = (page: string, language: string) =>
  blocksOf(page).flatMap((block) => (block.language === language ? [block.code] : []));

/** Each pipeline that the manual gives whole, with its page. */
export const WHOLE_PIPELINES = PAGES.filter((page) => !page.startsWith('examples/')).flatMap((page) =>
  codeOf(page, 'yaml')
    .filter((code) => /^nodes:/m.test(code) && /^name:/m.test(code))
    .map((code) => [page, code]),
);
