const TOKEN = "recod-token";

export class Unauthorised extends Error {}

export const hasToken = () => sessionStorage.getItem(TOKEN) !== null;

export const setToken = (token) => sessionStorage.setItem(TOKEN, token);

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

// latestOnly wraps an async function that is given isStale, which says whether a later call has begun.
export function latestOnly(run) {
  let calls = 0;
  return (...given) => {
    const mine = ++calls;
    return run(() => mine !== calls, ...given);
  };
}
