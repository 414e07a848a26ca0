import { cellTypesOf, setCellTypes } from './cell-types';

// JavaScript lists keys such as "2024" before all others, whatever their order was. An object that has such keys
// carries its true order in a hidden property, which the store keeps and the writers follow.

const ORDER = Symbol('order');
const INDEX = /^\d+$/;
/** In the output of `JSON.stringify`, such a key is the first of its object. */
const INDEX_IN_JSON = /\{"\d+":/;

/** Until some object has an order, no JSON needs searching. */
let isInUse = false;

type Ordered = { [ORDER]?: readonly string[] };

/** Whether an object would lose the order of these keys. */
export function needsOrder(keys: readonly string[]): boolean {
  if (!keys.some((key) => key.charCodeAt(0) <= 57 && INDEX.test(key))) return false;
  const natural = Object.keys(Object.fromEntries(keys.map((key) => [key, null])));
  return natural.some((key, at) => key !== keys[at]);
}

/** Gives a new object the order of its keys. They may include keys that it lacks. */
export function setOrder<T extends object>(object: T, keys: readonly string[] | undefined): T {
  if (!keys) return object;
  isInUse = true;
  return Object.defineProperty(object, ORDER, { value: keys, configurable: true });
}

/** `setOrder`, if the keys need it. */
export function inOrder<T extends object>(object: T, keys: readonly string[]): T {
  return needsOrder(keys) ? setOrder(object, keys) : object;
}

/** Gives a copy the order of its original, and the types of its cells. */
export function orderedLike<T extends object>(original: object, copy: T): T {
  return setCellTypes(setOrder(copy, orderOf(original)), cellTypesOf(original));
}

export function orderOf(object: object): readonly string[] | undefined {
  return (object as Ordered)[ORDER];
}

/** `Object.keys`, in their true order. */
export function keysOf(object: object): string[] {
  const [order, keys] = [orderOf(object), Object.keys(object)];
  return order ? [...new Set([...order.filter((key) => Object.hasOwn(object, key)), ...keys])] : keys;
}

/** Whether `JSON.stringify`, in giving this text, may have lost the order of some keys. */
export function mayHaveLostOrder(json: string): boolean {
  return isInUse && INDEX_IN_JSON.test(json);
}
