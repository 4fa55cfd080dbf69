import { createRoot } from 'react-dom/client';
import { Basket } from './Basket';

const order = (item: string) => fetch('/orders', { method: 'POST', body: item }).then((response) => response.json());
createRoot(document.querySelector('main')!).render(<Basket order={order} />);
