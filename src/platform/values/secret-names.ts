/** `the secret TOKEN (FANFOLD_SECRET_TOKEN)` */
export function describeSecrets(names: string[]): string {
  const variables = names.map((name) => `FANFOLD_SECRET_${name}`);
  return `the secret${names.length > 1 ? 's' : ''} ${names.join(', ')} (${variables.join(', ')})`;
}
