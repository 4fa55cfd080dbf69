import { cleanup, fireEvent, render, screen } from '@testing-library/react';
import { afterEach, expect, test } from 'vitest';
import { Basket } from '../src/Basket';

afterEach(cleanup);

/** Stands in for the API. */
const order = (item: string) => new Promise<string[]>((resolve) => setTimeout(resolve, 10, [item]));

test('shows what was ordered', async () => {
  render(<Basket order={order} />);
  fireEvent.click(screen.getByText('Order tea'));
  expect(await screen.findByText('tea', {}, { timeout: 4000 })).toBeTruthy();
});
