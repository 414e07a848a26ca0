export { FileLock } from '../system/lock';
