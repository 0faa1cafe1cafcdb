// Calls the daemon's console API. The admin token is kept for as long as the tab is open.

const TOKEN = "recod-token";

export class Unauthorised extends Error {}

export const hasToken = () => sessionStorage.getItem(TOKEN) !== null;

export const setToken = (token) => sessionStorage.setItem(TOKEN, token);

// call returns the JSON of an API route. With a body it posts.
export async function call(name, body) {
  const response = await fetch(`api/${name}`, {
    method: body ? "POST" : "GET",
    headers: hasToken() ? { Authorization: `Bearer ${sessionStorage.getItem(TOKEN)}` } : {},
    body: body && JSON.stringify(body),
  });
  if (response.status === 401) throw new Unauthorised("That is not the token.");
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.detail);
  return answer;
}

// latestOnly wraps an async function so that it can drop an outdated result. The function's first
// argument, isStale, reports whether a later call has begun.
export function latestOnly(run) {
  let calls = 0;
  return (...given) => {
    calls++;
    const mine = calls;
    return run(() => mine !== calls, ...given);
  };
}
