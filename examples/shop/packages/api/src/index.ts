export { openDatabase } from './database';
export { routes } from './routes';
