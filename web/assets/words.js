// What the scripts say, in both languages. All other words are in the pages.

const isChinese = document.documentElement.lang.startsWith("zh");

/**
 * @param {string} english
 * @param {string} chinese
 */
export const t = (english, chinese) => (isChinese ? chinese : english);

/** @type {Record<string, [string, string]>} By the API's code. */
const REFUSALS = {
  offline: ["The site cannot be reached. Check your connection, and try again.", "连接不上网站。请检查网络后重试。"],
  unavailable: ["The site is not answering just now. Try again in a moment.", "网站暂时没有响应，请稍后再试。"],
  payment_queue: [
    "Many people are paying at once. You are in line, and your order is kept for you.",
    "支付人数较多，正在排队，您的订单会为您保留。",
  ],
  quota_reached: [
    "You have stored as much as one account may for now. Try again tomorrow.",
    "本账号近期上传的内容已达上限，请明天再试。",
  ],
  rate_limited: ["That was too quick. Wait a moment, and try again.", "操作太频繁，请稍后再试。"],
  sms_cap_reached: [
    "No more codes can be sent today. Sign in with a password.",
    "今日验证码已达上限，请使用密码登录。",
  ],
  wrong_credentials: ["That is not right. Check it, and try again.", "输入有误，请核对后重试。"],
  username_taken: ["That username is taken, or looks like one that is.", "该用户名已被使用，或与已有用户名过于相似。"],
  no_password: ["This account has no password yet.", "此账号尚未设置密码。"],
  totp_required: ["Enter the code from your authenticator app.", "请输入身份验证器中的动态码。"],
  wrong_totp: ["That code is wrong, or was used already.", "动态码有误或已使用过。"],
  totp_on: ["Your authenticator app is set up already.", "两步验证已经开启。"],
  totp_off: ["Your account has no authenticator app.", "你的账号未开启两步验证。"],
  totp_not_begun: ["This secret is no longer waiting. Start again.", "此密钥已失效，请重新设置。"],
  totp_setup_required: [
    "Set up an authenticator app first, under Sign-in and security.",
    "请先在“登录与安全”中开启两步验证。",
  ],
  recent_sign_in_required: ["Sign in again, and then repeat this.", "请重新登录后再操作。"],
  phone_required: [
    "This needs a phone number, which you can add on your page, under Sign-in and security.",
    "请先在“我的 → 登录与安全”中绑定手机号。",
  ],
  phone_taken: [
    "Another account has this number. Sign in with the number to use that account.",
    "该手机号已绑定其他账号，可直接用它登录。",
  ],
  email_taken: ["Another account has this address.", "该邮箱已绑定其他账号。"],
  wechat_taken: ["This WeChat user signs in to another account.", "该微信已绑定其他账号。"],
  last_way_in: ["You could no longer sign in. Add a phone number first.", "解绑后你将无法登录，请先绑定手机号。"],
  no_email: ["Add an email address first.", "请先绑定邮箱。"],
  no_contact: [
    "This account has no phone or email to which the site can send a link.",
    "该账号没有可接收链接的手机号或邮箱。",
  ],
  last_admin: ["This is the last admin. Make someone else an admin first.", "这是最后一位管理员，请先设置其他管理员。"],
  last_owner: ["This is now the last owner. Check the list, and try again.", "这是最后一位店主，请核对名单后重试。"],
  policy_changed: ["There is a newer version by now. Read that one first.", "已有更新的版本，请先阅读。"],
  text_replaced: ["Its author has replaced this text. Read the new one.", "作者已修改此内容，请重新审核。"],
  too_many_words: ["The word list is full.", "词库已满。"],
  held: ["This post is held. Judge it under Held texts.", "这条动态正在等待审核，请到“待审内容”中处理。"],
  forbidden: ["Your account may not do this.", "你的账号无权执行此操作。"],
  suspended: ["Your account is suspended.", "你的账号已被禁言。"],
  not_found: ["That is not there, or no longer.", "没有找到，可能已被删除。"],
  too_large: ["That is too large.", "内容太大了。"],
  sold_out: ["Sold out. Unpaid orders may still come back.", "已售罄。未付款的订单取消后可能会有余量。"],
  limit_reached: [
    "You already have as many as one person may. See My orders.",
    "你已达到限购数量，请到“我的订单”查看。",
  ],
  not_started: ["It has not started yet.", "还没有开始。"],
  ended: ["The sale has ended.", "抢购已结束。"],
  paused: ["The sale is paused.", "销售已暂停。"],
  draw_only: ["This is sold by a draw. Enter the draw instead.", "这张券抽签发售，请报名抽签。"],
  entries_closed: ["Entries have closed, and the draw is being held.", "报名已截止，正在抽签。"],
  too_many_entries: ["This sale has as many entries as it can take.", "报名或候补人数已达上限。"],
  not_sold_out: ["It is not sold out, so you can buy it now.", "目前还有库存，可以直接购买。"],
  account_too_new: [
    "Your account is too new for this sale. Come back when it is old enough.",
    "你的账号注册时间太短，请满足天数后再来。",
  ],
  proof_required: ["The site could not check this browser. Try again.", "浏览器验证未通过，请重试。"],
  too_few_units: ["This order does not have that many unused units.", "这笔订单未使用的份数不足。"],
  partly_redeemed: ["Part of this voucher has been used already.", "这张券已核销过一部分。"],
  has_own_account: [
    "This place has its own account at a payment provider. Ask the site's admin to remove it first.",
    "该店铺有自己的收款账户，请先联系网站管理员将其移除。",
  ],
  in_chain: ["This place is in a chain. Take it out of that chain first.", "该店铺已属于一个连锁，请先将其移出。"],
  chain_head: ["The head cannot leave its chain. Dissolve the chain instead.", "总店不能移出，如有需要请解散连锁。"],
  too_many_branches: ["This chain has as many branches as it can.", "连锁的分店数量已达上限。"],
  merged: ["This place has been merged into another.", "该地点已并入其他地点。"],
  already_judged: ["This proposal has been decided or withdrawn already.", "这条申请已处理或已撤回。"],
  terms_changed: ["The terms have changed. Read them before you buy.", "购买条款已变更，请确认后再购买。"],
  already_paid: ["This order is paid already.", "这笔订单已支付。"],
  order_cancelled: ["This order was cancelled.", "这笔订单已取消。"],
  order_expired: ["This order was not paid in time.", "这笔订单已超时。"],
  payment_refused: ["The payment provider will not take this payment.", "支付渠道不接受这笔付款。"],
  no_payment_method: ["This order cannot be paid in that way at present.", "这笔订单目前无法使用该方式支付。"],
  wechat_code_spent: [
    "WeChat must confirm who is paying once more. Tap the button again.",
    "需要重新获取微信授权，请再点一次支付。",
  ],
  wechat_not_ready: ["WeChat has not opened its payment dialog. Try again.", "未能调起微信支付，请重试。"],
  already_recorded: ["This place already has a transfer with that reference.", "本店已登记过这个流水号的转账。"],
  not_paid: ["This has not been paid.", "这笔订单尚未支付。"],
  refunded: ["This has been refunded.", "这张券已退款。"],
  voided: ["This voucher has been voided.", "这张券已作废。"],
  disputed: ["The buyer’s bank disputes this payment.", "买家的银行对这笔付款提出了争议。"],
  test_order: [
    "This is a test order, made with play money. It is not valid.",
    "这是模拟支付产生的测试订单，不能使用。",
  ],
  other_provider: [
    "This was paid through a provider that the site no longer uses, so it cannot be refunded here.",
    "这笔订单的支付渠道已停用，无法在此退款。",
  ],
  nothing_owed: ["Nothing is owed on this order.", "这笔订单没有应退款项。"],
  nothing_failed: ["This order has no failed refund that is still owed.", "这笔订单没有退款失败的欠款。"],
  redeemed_again: [
    "That redemption was undone already, and the voucher has been used again since.",
    "那次核销已撤销，这张券之后又被核销了。",
  ],
  not_refundable: ["Only the place can refund this.", "这张券只能由商家退款。"],
  exceeds_payment: ["That is more than is left to refund.", "超出了可退金额。"],
  already_redeemed: ["This voucher has been used already.", "这张券已经核销过了。"],
  not_yet_valid: ["This voucher is not valid yet.", "这张券还未到可用时间。"],
  out_of_date: ["This voucher is out of date.", "这张券已过有效期。"],
  wrong_place: ["This voucher is for another place.", "这张券不属于本店。"],
  stock_below_taken: ["The stock cannot be less than what is taken.", "库存不能少于已抢数量。"],
  not_counted: [
    "This voucher was made without a stock or a limit. Make a new one.",
    "这张券创建时未设库存或限购，请新建一张。",
  ],
  full: ["Every slot has just been taken.", "名额刚刚被抢完了。"],
  waitlist_full: ["The waiting list is full.", "候补名单已满。"],
  signup_not_open: ["Sign-up has not opened yet.", "报名还未开始。"],
  signup_closed: ["Sign-up has closed.", "报名已截止。"],
  cancelled: ["This challenge was cancelled.", "这项挑战已取消。"],
  already_completed: ["You have completed it, so you cannot leave.", "你已完成挑战，无法退出。"],
  own_challenge: [
    "A place’s own staff cannot win points in its challenges, and no one can award themselves points.",
    "不能给自己或本店员工发放积分。",
  ],
  not_joined: ["This person has no slot.", "此人没有报名。"],
  slots_below_taken: ["The slots cannot be fewer than those taken.", "名额不能少于已报名人数。"],
  blocked: ["You have blocked this person.", "你已拉黑此人。"],
  alias_taken: ["That alias is taken.", "该短码已被占用。"],
  domain_blocked: ["Links to that site are not allowed.", "不允许链接到该网站。"],
  too_many_waiting: ["The guide is still answering your earlier questions.", "向导还在回答你之前的问题。"],
  page_outdated: [
    "This has changed since the page showed it, so nothing was done. Check it, and try again.",
    "页面显示的内容已有变化，本次没有执行。请核对后重试。",
  ],
  precondition_failed: [
    "Someone has changed this since you opened it, so nothing was saved. Check the values, and save again.",
    "在你编辑期间，内容已被修改，本次没有保存。请核对后再次保存。",
  ],
  already_staff: ["This person has another role here already, and keeps it.", "此人在本店已有其他角色，未作更改。"],
  already_reported: [
    "You have reported this several times, so this report was not added. A moderator will look at it.",
    "你已多次举报，本次未再记录。我们会尽快处理。",
  ],
  own_account: ["You cannot do this to yourself.", "不能对自己执行此操作。"],
  no_stock: ["This voucher has no stock to add to.", "这张券不限库存，无需追加。"],
  too_many_payments: [
    "There were too many attempts to pay. Cancel the order, and order again.",
    "支付尝试次数过多，请取消订单后重新下单。",
  ],
  too_many_refunds: ["This order has had as many refunds as it can.", "这笔订单的退款次数已达上限。"],
  too_many_streams: ["This site is open in too many tabs. Close some of them.", "打开的标签页过多，请关闭一些。"],
  payment_mismatch: ["The amount is not the one that this payment asked for.", "金额与这笔付款不符。"],
  refund_mismatch: ["The amount is not the one that this refund asked for.", "金额与这笔退款不符。"],
  too_many_undos: ["This redemption cannot be undone again.", "撤销核销的次数已达上限。"],
  too_many_results: ["This result cannot be changed again.", "成绩修改次数已达上限。"],
  too_many_codes: ["This link cannot have another alias.", "这个链接的短码数量已达上限。"],
  too_many_districts: ["No more districts can be added.", "区域数量已达上限。"],
  too_many_synonyms: ["No more synonyms can be added.", "同义词组数量已达上限。"],
  too_many_domains: ["No more domains can be blocked.", "封禁的域名数量已达上限。"],
  too_many_webhooks: ["The site has as many webhooks as it can.", "Webhook 数量已达上限。"],
  taken: ["That is taken.", "已被占用。"],
  timeout: ["That took too long to send. Try again.", "发送超时，请重试。"],
  cross_site: [
    "This page is not on the site’s own address. Open the site again.",
    "当前网址不是本站的正式地址，请重新打开本站。",
  ],
};

/** @type {[RegExp, string][]} The API's usual reasons for refusing a field. Any other is worded in general terms. */
const CHINESE_REASONS = [
  [/^(is required|must not be empty).*/, "不能为空"],
  [/^must be at most (\d+) characters long$/, "最多 $1 个字符"],
  [/^must be (\d+) to (\d+) characters long$/, "长度应为 $1 到 $2 个字符"],
  [/^must be a whole number of minor units.*/, "金额太大"],
  [/^must be from 0 to \d+, in minor units, which is what is left.*/, "不能超过剩余金额"],
  [/^is not this account's password$/, "不正确"],
  [/^cannot be sent a code: .* numbers in (.+)$/, "本站只向这些地区的号码发送验证码：$1"],
  [/^must be 1 to (\d+) (characters|bytes) long$/, "最多 $1 个字符"],
  [/^must be at most 8,192 bytes.*/, "网址太长"],
  [/^is not a picture that you have uploaded.*/, "有图片已过期，请移除后重新上传"],
  [/^is in another post.*/, "有图片已用于其他动态，请重新上传"],
  [/^is used elsewhere.*/, "有图片已用于别处，请重新上传"],
  [/^must not have a picture twice$/, "不能重复使用同一张图片"],
  [/^must not be 0;.*/, "不能为 0"],
  [/^must be the sub-merchant's id.*/, "应为 8 到 32 位数字"],
  [/^must be the merchant's PID.*/, "应为 2088 开头的 16 位数字"],
  [/^must be the app_auth_token.*/, "应为支付宝为该商家签发的 app_auth_token"],
  [/^is not set up on this site$/, "本站未启用"],
  [/^must be from ([\d-]+) to yesterday.*/, "应在 $1 到昨天之间（北京时间）"],
  [/^must be higher than price$/, "应高于售价"],
  [/^has .*, which is not in this place's chain$/, "有分店已不在本连锁中，请刷新页面"],
  [/^cannot be added to a voucher or removed.*/, "创建后不能添加或取消抽签，请新建一张券"],
  [/^cannot go with repeat$/, "抽签不能与重复开抢同时使用"],
  [/^cannot change once entries have closed$/, "报名截止后不能修改"],
  [/^is needed for a draw$/, "抽签发售需要填写"],
  [/^needs a voucher with a stock.*/, "重复开抢需要填写库存或限购"],
  [/^must be a time of day.*/, "应为时刻，如 10:00"],
  [/^must be one or more of mon.*/, "请至少选择一天"],
  [/^must be earlier than ends_at and valid_until$/, "应早于结束时间和有效期"],
  [/^makes the total larger.*/, "总金额太大"],
  [/^must change something.*/, "请至少修改一项，或填写备注"],
  [/^must be another place, which is open$/, "应为另一个营业中的地点"],
  [/^must not contain the control character.*/, "含有不可见的控制字符"],
  [/^must lie in the years 1970 to 9999$/, "年份应在 1970 到 9999 之间"],
  [/^must have at least 2 different entries$/, "请至少填写两个不同的词"],
  [/^must each have a letter or a digit$/, "每个词都应包含文字或数字"],
  [/^can be set only by an admin$/, "只能由管理员设置"],
  [/^cannot (be used: this site sends no codes|get text messages.*)/, "本站无法向此号码发送验证码"],
  [/^cannot be used: this site sends no mail$/, "本站不发送邮件"],
  [/^is not an email address$/, "不是有效的邮箱地址"],
  [/^is wrong or no longer valid$/, "有误或已失效"],
  [/^is wrong, or was used already$/, "有误或已使用过"],
  [/^is reserved for the site's own staff$/, "仅限本站工作人员使用"],
  [/^has something that this site does not allow$/, "含有本站不允许发布的内容"],
  [/^cannot be checked just now.*/, "暂时无法审核，请稍后再试"],
  [/^must have a letter or a digit$/, "应包含文字或数字"],
  [/^must be an encoding such as.*/, "应为编码名称，如 gb18030"],
  [/^must be null too.*/, "经纬度应同时填写或同时留空"],
  [/^must be one of those that `plaza events catalogue`.*/, "应为已有的事件类型，如 order.OrderPaid"],
  [/^must be from (\d+) to (\d+).*/, "应在 $1 到 $2 之间"],
  [/^must have at most (\d+) entries$/, "最多 $1 项"],
  [/.*cannot be null or removed.*/, "设置后不能清空"],
  [/^must be 1 or more, in minor units.*/, "应大于 0"],
  [/^needs (\d+) MiB, which is more than all of your quota.*/, "需要 $1 MiB，超过了你的全部配额，请分批上传"],
  [/^must be at least (\d+)$/, "至少为 $1"],
  [/.*JPEG.*/, "应为完整的 JPEG、PNG 或 WebP 图片"],
  [/^must be in the future$/, "应晚于现在"],
  [/^has several addresses in it.*/, "含有多个网址，请只保留一个"],
  [/^must start with https:.*/, "应以 https:// 或 http:// 开头"],
  [/^must not contain the invisible or unusual character (.*)/, "含有不可见或生僻的字符 $1"],
  [/^must not begin with an accent.*/, "含有多余的附加符号"],
  [/^must be typed in lower case.*/, "含有带附加符号的大写字母，请改用小写"],
  [/^must not mix scripts.*/, "不能混用容易混淆的文字，如拉丁字母和西里尔字母"],
  [/^must be later than .*/, "应晚于开始时间"],
  [/^must (not be later|be earlier) than .*/, "应早于结束时间"],
  [/.*http or https.*/, "应为 http 或 https 网址"],
  [/^must not be a short link of this site$/, "不能是本站的短链接"],
  [/^must be 12 digits and letters.*/, "应为 12 位数字和字母"],
  [/^may have (only )?letters.*/, "含有不允许使用的字符"],
  [/^is needed when .*/, "也需要填写"],
  [/.* is not a (latitude|longitude).*/, "超出了有效范围"],
  [/.*(phone|valid) number.*/, "不是有效的手机号"],
];

/** @type {[RegExp, string][]} Those that speak of the API's own units and values. */
const ENGLISH_REASONS = [
  [/.*cannot be null or removed.*/, "cannot be emptied once it is set"],
  [/^must be 1 or more, in minor units.*/, "must be more than 0"],
  [/^has .*, which is not in this place's chain$/, "one of them has left the chain; load the page again"],
  [/^cannot go with repeat$/, "a sale that repeats cannot have a draw"],
  [/^needs a voucher with a stock.*/, "a sale that repeats needs a stock or a limit"],
  [/^must be one or more of mon.*/, "choose at least one"],
  [/^must change something.*/, "change something, or write a note"],
  [/^must be a whole number of minor units.*/, "is too large"],
  [/^must be from 0 to \d+, in minor units, which is what is left.*/, "is more than is left of the price"],
];

/** @type {[string, string]} */
const NO_ANSWER = [
  "No answer came, so this may or may not have been done. Try again as it is: it cannot be done twice.",
  "没有收到回复，操作可能已经完成。请保持原样重试，不会重复执行。",
];
/** @type {[string, string]} */
const NO_ANSWER_SIGNED_OUT = [
  "No answer came, so this may or may not have been done. Check your connection, and try again.",
  "没有收到回复，操作可能已经完成。请检查网络后重试。",
];

/**
 * The API's own texts are English, and begin with a Latin letter.
 * @param {string} text
 */
const isEnglish = (text) => /^[a-z]/i.test(text);

/** @param {string} reason */
export function reasonInWords(reason) {
  const known = (isChinese ? CHINESE_REASONS : ENGLISH_REASONS).find(([pattern]) => pattern.test(reason));
  if (known) return reason.replace(known[0], known[1]);
  if (isChinese) return isEnglish(reason) ? "填写有误" : reason;
  return reason.replace(/\b\w+_\w+\b/g, (name) => name.replaceAll("_", " "));
}

/** @param {import("./api.js").Problem} problem */
export function inWords(problem) {
  if (problem.mayBeDone)
    return t(...("signedIn" in document.documentElement.dataset ? NO_ANSWER : NO_ANSWER_SIGNED_OUT));
  const known = REFUSALS[problem.status >= 500 ? "unavailable" : problem.code];
  const time =
    problem.body.redeemed_at ?? problem.body.valid_from ?? problem.body.valid_until ?? problem.body.eligible_at;
  if (!known)
    return isChinese && problem.code && isEnglish(problem.message)
      ? `无法完成此操作（${problem.code}）。`
      : problem.message;
  if (typeof time !== "string") return t(...known);
  const timeZone = document.documentElement.dataset.zone;
  return `${t(...known)} (${new Date(time).toLocaleString(t("en-GB", "zh"), { timeZone, dateStyle: "medium", timeStyle: "short" })})`;
}
