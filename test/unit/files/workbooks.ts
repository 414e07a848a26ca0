import JSZip from 'jszip';

const link = (id, kind, target) => `<Relationship Id="${id}" Type="urn:x/${kind}" Target="${target}"/>`;

/** The parts of a workbook whose one sheet has these rows of XML. The style `s="1"` has the first of `formats`. */
export function partsOf(rows: string, { formats = [] as string[], strings = '', inBook = '' } = {}) {
  const codes = formats.map((code, at) => `<numFmt numFmtId="${200 + at}" formatCode='${code}'/>`);
  const styles = formats.map((_, at) => `<xf numFmtId="${200 + at}"/>`);
  const links =
    link('a', 'worksheet', 'sheet.xml') +
    link('b', 'styles', 'styles.xml') +
    link('c', 'sharedStrings', 'strings.xml');
  return {
    '_rels/.rels': `<R>${link('a', 'officeDocument', 'xl/book.xml')}</R>`,
    'xl/_rels/book.xml.rels': `<R>${links}</R>`,
    'xl/book.xml': `<workbook><sheet name="S" r:id="a"/>${inBook}</workbook>`,
    'xl/sheet.xml': `<worksheet><sheetData>${rows}</sheetData></worksheet>`,
    'xl/styles.xml': `<styleSheet>${codes.join('')}<cellXfs><xf/>${styles.join('')}</cellXfs></styleSheet>`,
    'xl/strings.xml': `<sst>${strings}</sst>`,
  } as Record<string, string>;
}

export function zipOf(parts: Record<string, string>): Promise<Buffer> {
  const zip = new JSZip();
  for (const [name, xml] of Object.entries(parts)) zip.file(name, xml);
  return zip.generateAsync({ type: 'nodebuffer' });
}
