import { LRUCache } from 'lru-cache';
import { type Token, splitStatements } from './script';

const words = (text: string): Set<string> => new Set(text.trim().split(/\s+/));

const OPENINGS = words('select with values table show explain');
const CHANGES = words('insert update delete merge into analyze analyse');

/** Any other function may be one that writes, as `nextval` and `select create_user($1)` do. */
const HARMLESS_BEFORE_BRACKET = words(`
  all and any array as between by case cube distinct else except exists explain filter from group having ilike in
  intersect is join lateral like limit materialized not offset on or over rollup row select sets some then union using
  values when where zone
  cast char character decimal numeric timestamp timestamptz varchar varying interval
  array_agg avg bool_and bool_or count every group_concat max min percentile_cont percentile_disc stddev string_agg sum
  total variance dense_rank first_value lag last_value lead ntile rank row_number
  abs ceil ceiling coalesce exp floor greatest ifnull iif least ln log mod nullif pow power random round sign sqrt trunc
  btrim char_length concat concat_ws decode encode format hex initcap instr left length lower lpad ltrim md5 position
  printf quote regexp_match regexp_matches regexp_replace repeat replace reverse right rpad rtrim split_part starts_with
  string_to_array strpos substr substring translate trim typeof unicode upper
  age clock_timestamp date date_part date_trunc datetime extract julianday make_date make_interval now strftime time
  timezone to_char to_date to_number to_timestamp unixepoch
  array_length array_position array_to_string cardinality generate_series unnest row_to_json to_json to_jsonb
  json jsonb json_agg jsonb_agg json_array json_array_elements jsonb_array_elements json_array_length jsonb_array_length
  json_build_array jsonb_build_array json_build_object jsonb_build_object json_each jsonb_each json_extract
  json_group_array json_group_object json_object json_object_agg jsonb_object_agg json_type jsonb_typeof
  current_database current_setting gen_random_uuid pg_sleep pg_typeof version sqlite_version pragma_table_info`);

function onlyReads(tokens: Token[]): boolean {
  const mayChange = ({ kind, key }: Token, at: number): boolean => {
    const before = tokens[at - 1]?.key;
    if (kind === 'word' && CHANGES.has(key)) return true;
    const isCall = (kind === 'word' || kind === 'quoted') && tokens[at + 1]?.key === '(';
    // These lead an alias with its columns.
    const isAlias = before === 'as' || before === 'with' || before === 'recursive';
    return isCall && !isAlias && (before === '.' || !HARMLESS_BEFORE_BRACKET.has(key));
  };
  return OPENINGS.has(tokens.find(({ key }) => key !== '(')?.key ?? '') && !tokens.some(mayChange);
}

const known = new LRUCache<string, boolean>({
  max: 256,
  // The database is not known before the run, so it must hold for both. PostgreSQL's reading is the stricter.
  memoMethod: (query) => splitStatements('postgres', query).every(onlyReads),
});

/** Whether a query is sure to change nothing. */
export function changesNothing(query: string): boolean {
  try {
    return known.memo(query);
  } catch {
    // It fails with its cause when it runs.
    return false;
  }
}
